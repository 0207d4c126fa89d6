// Package mailfile reads mail as people keep it: .eml files, mbox files,
// Maildirs and folders of these. It holds one message in memory at a time.
package mailfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/mail"
)

// A Source is a file, or a stream, that holds one message or an mbox.
type Source struct {
	Name string
	Size int64 // -1 if unknown

	stream io.Reader // nil: open Name
	named  format    // what its name says that it is
}

type format int

const (
	unknown    format = iota
	oneMessage        // even if it starts as an mbox does
	mbox
	piped // one message, after any mbox line
)

// Stream returns a source that reads r.
func Stream(name string, r io.Reader) Source { return Source{Name: name, Size: -1, stream: r} }

// Piped returns a source that reads one message from a mail server's pipe. Such
// a server puts an mbox line first and leaves the body as it is, so whoever
// wrote the body could otherwise have it split into messages of their own.
func Piped(name string, r io.Reader) Source {
	return Source{Name: name, Size: -1, stream: r, named: piped}
}

// A Message is one message of a [Source], or the reason why it cannot be had.
type Message struct {
	Source string
	Number int  // its place in an mbox, from 1; zero if the source is no mbox
	Line   int  // of its separator in that mbox
	Only   bool // the source holds no other

	Raw   []byte // valid until the next message is read
	Bytes int64  // how much of the source it took up
	Err   error
}

// A reader reads sources one after another, in the same buffers.
type reader struct {
	in  *bufio.Reader
	buf bytes.Buffer
}

// window is how much of a source is seen at once. It bounds a separator line,
// and what may come before the first one.
const window = 64 << 10

// read yields the messages of s, and reports whether to go on.
func (r *reader) read(s Source, yield func(Message) bool) bool {
	stream := s.stream
	if stream == nil {
		f, err := os.Open(s.Name)
		if err != nil {
			return yield(Message{Source: s.Name, Only: true, Err: err})
		}
		defer f.Close()
		stream = f
	}
	r.in.Reset(&stickyReader{Reader: stream})

	head, _ := r.in.Peek(window) // a failure comes again with the next read
	switch start, ok := mboxStart(head); {
	case !ok || s.named == oneMessage:
	case s.named == piped:
		// The line holds the time of the attempt, and a retry must have the same bytes.
		_, _ = r.in.Discard(start + bytes.IndexByte(head[start:], '\n') + 1) // they are buffered
	default:
		return r.mbox(s.Name, head[:start], yield)
	}
	return yield(r.whole(s))
}

// whole reads a source as one message, and leaves its bytes as they are.
func (r *reader) whole(s Source) Message {
	r.buf.Reset()
	r.buf.Grow(int(min(s.Size, eml.MaxBytes)) + bytes.MinRead)
	n, err := r.buf.ReadFrom(io.LimitReader(r.in, eml.MaxBytes+1))
	m := Message{Source: s.Name, Only: true, Bytes: max(n, s.Size), Err: err}
	switch {
	case err != nil:
	case isDamagedMbox(s.named, r.buf.Bytes()):
		m.Err = errNoSeparator // or all its messages would go out as one
	case n > eml.MaxBytes:
		m.Err = mail.TooLarge()
		// A large file that is not mail at all is better told so.
		_, err := eml.Scan(r.buf.Bytes()[:window])
		if invalid, ok := errors.AsType[*eml.InvalidError](err); ok {
			m.Err = invalid
		}
	default:
		m.Raw = r.buf.Bytes()
	}
	return m
}

// A stickyReader repeats its first error. Without it, Peek could swallow a
// failure, and a terminal would want its end of input typed twice.
type stickyReader struct {
	io.Reader
	err error
}

func (r *stickyReader) Read(p []byte) (n int, err error) {
	if r.err == nil {
		n, r.err = r.Reader.Read(p)
	}
	return n, r.err
}
