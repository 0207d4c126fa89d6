package mailfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/mail"
)

const (
	fromPrefix = "From "
	bom        = "\xef\xbb\xbf"
)

var (
	// dated fits the time in a separator: "Mon Sep 17 00:00:00 2001" as RFC 4155
	// has it, and the variations that mail programs write.
	dated = regexp.MustCompile(`(?i)\s(Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +([a-z]{3} +\d\d?|\d\d? [a-z]{3} \d+) +\d\d?:\d\d`)
	// addressed fits a separator with a sender but no readable time.
	addressed = regexp.MustCompile(`^From +(\S*\s*$|\S+@\S+|- |MAILER-DAEMON )`)
	field     = regexp.MustCompile(`^(>From |[!-9;-~]+[ \t]*:)`)

	errNoSeparator = errors.New(`this mbox does not start with a "From " line; remove what comes before the first one`)
	errBareCR      = errors.New(`this mbox ends its lines with CR alone; convert it first, as with tr '\r' '\n'`)
)

// mboxStart finds the first separator, after any BOM and blank lines.
func mboxStart(head []byte) (int, bool) {
	rest := bytes.TrimLeft(bytes.TrimPrefix(head, []byte(bom)), " \t\r\n")
	// "From : ann@example.com" is a header field (RFC 5322 §4.5.2).
	sender, ok := bytes.CutPrefix(rest, []byte(fromPrefix))
	return len(head) - len(rest), ok && !bytes.HasPrefix(bytes.TrimLeft(sender, " \t"), []byte(":"))
}

// isDamagedMbox reports whether content, which starts with no separator, is an
// mbox all the same. Without a name that says so, it takes text before the first
// header and a separator later on: a whole message may well quote one.
func isDamagedMbox(named format, content []byte) bool {
	_, rest, found := bytes.Cut(content, []byte("\n"+fromPrefix))
	if !found || named != unknown {
		return found && named == mbox
	}
	header, err := eml.Split(content[:min(len(content), window)])
	if err != nil || !header.Titled {
		return false
	}
	for after := range bytes.SplitSeq(rest, []byte("\n"+fromPrefix)) {
		if line, _, _ := bytes.Cut(after, []byte("\n")); dated.Match(line) {
			return true
		}
	}
	return false
}

// mbox yields the messages of an mbox (RFC 4155), whose first separator comes
// after preamble.
func (r *reader) mbox(name string, preamble []byte, yield func(Message) bool) bool {
	s := splitter{in: r.in, body: &r.buf, line: bytes.Count(preamble, []byte("\n"))}
	skipped, _ := r.in.Discard(len(preamble))
	first, err := r.in.ReadSlice('\n')
	if bytes.ContainsRune(bytes.TrimRight(first, "\r\n"), '\r') {
		return yield(Message{Source: name, Only: true, Err: errBareCR})
	}
	s.read = int64(skipped + len(first))
	for errors.Is(err, bufio.ErrBufferFull) {
		first, err = r.in.ReadSlice('\n')
		s.read += int64(len(first))
	}
	s.line++

	for number, more := 1, true; more; number++ {
		m := Message{Source: name, Number: number, Line: s.line}
		more, m.Err = s.next()
		m.Only = number == 1 && !more
		m.Bytes, s.read = s.read, 0
		if m.Err == nil && s.size > eml.MaxBytes {
			m.Err = mail.TooLarge()
		}
		if m.Err == nil {
			m.Raw = s.body.Bytes()[:s.size]
		}
		if !yield(m) {
			return false
		}
	}
	return true
}

// A splitter cuts an mbox at its separators.
type splitter struct {
	in   *bufio.Reader
	line int   // lines read
	read int64 // bytes read for this message

	body *bytes.Buffer // stops growing once the message is too large
	size int           // of the message, had it all been kept
}

// next reads a message, and the separator after it if there are more.
func (s *splitter) next() (more bool, err error) {
	s.body.Reset()
	s.size = 0
	blank := 0 // the last line's length, if it was blank
	for atLineStart := true; ; {
		if atLineStart {
			if lines := s.takePlainLines(); len(lines) > 0 {
				blank = blankLength(lines[bytes.LastIndexByte(lines[:len(lines)-1], '\n')+1:])
			}
		}
		piece, err := s.in.ReadSlice('\n')
		s.read += int64(len(piece))
		before := s.size
		if atLineStart {
			s.line++
			s.keep(unquote(piece))
		} else {
			s.keep(piece)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			atLineStart, blank = false, 0
			continue
		case err != nil && !errors.Is(err, io.EOF):
			return false, err
		case len(piece) == 0:
			s.size -= blank // the blank line after a message is the mbox's
			return false, nil
		case atLineStart && s.separates(piece, blank > 0):
			s.size = before - blank
			return true, nil
		}
		blank = 0
		if atLineStart {
			blank = blankLength(piece)
		}
		atLineStart = true
	}
}

// takePlainLines keeps the buffered lines up to the first with "From " in it.
// They need no closer look, and most lines are such.
func (s *splitter) takePlainLines() []byte {
	buffered, _ := s.in.Peek(s.in.Buffered())
	plain, _, _ := bytes.Cut(buffered, []byte(fromPrefix))
	lines := plain[:bytes.LastIndexByte(plain, '\n')+1]
	s.keep(lines)
	s.line += bytes.Count(lines, []byte("\n"))
	s.read += int64(len(lines))
	_, _ = s.in.Discard(len(lines)) // they are buffered
	return lines
}

func (s *splitter) keep(piece []byte) {
	if s.size <= eml.MaxBytes {
		s.body.Write(piece)
	}
	s.size += len(piece)
}

func blankLength(line []byte) int {
	if string(line) == "\n" || string(line) == "\r\n" {
		return len(line)
	}
	return 0
}

// separates reports whether line, just read, starts a message. Some writers
// leave out the blank line, and some leave "From " unquoted in a body, so it
// takes two of three signs: a blank line before, a time, and a header after.
// It may overwrite line.
func (s *splitter) separates(line []byte, afterBlank bool) bool {
	line = bytes.TrimPrefix(line, []byte(bom)) // of files that were joined
	if !bytes.HasPrefix(line, []byte(fromPrefix)) {
		return false
	}
	hasTime := dated.Match(line)
	if afterBlank && hasTime {
		return true
	}
	if !hasTime && (!afterBlank || !addressed.Match(line)) {
		return false
	}
	const longestName = 100
	next, _ := s.in.Peek(longestName) // a failure comes again with the next read
	return field.Match(next)
}

// unquote takes one ">" from a line such as ">From " or ">>From " (mboxrd).
func unquote(line []byte) []byte {
	if len(line) > 0 && line[0] == '>' && bytes.HasPrefix(bytes.TrimLeft(line, ">"), []byte(fromPrefix)) {
		return line[1:]
	}
	return line
}
