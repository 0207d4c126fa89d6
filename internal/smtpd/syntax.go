package smtpd

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// parsePath splits an argument such as "FROM:<a@example.com> SIZE=9" (RFC 5321
// §4.1.2). Like other servers it allows a space after the colon, and no brackets.
func parsePath(argument, keyword string) (address, parameters string, ok bool) {
	if len(argument) < len(keyword) || !strings.EqualFold(argument[:len(keyword)], keyword) {
		return "", "", false
	}
	path, bracketed := strings.CutPrefix(strings.TrimSpace(argument[len(keyword):]), "<")
	if !bracketed {
		address, parameters, _ = strings.Cut(path, " ")
		return address, parameters, address != ""
	}
	if _, mailbox, routed := strings.Cut(path, ":"); routed && path[0] == '@' {
		path = mailbox // a source route is ignored
	}
	quoted := false
	for i := 0; i < len(path); i++ {
		switch c := path[i]; {
		case c == '\\' && quoted:
			i++
		case c == '"':
			quoted = !quoted
		case c == '>' && !quoted:
			return path[:i], strings.TrimSpace(path[i+1:]), true
		}
	}
	return "", "", false
}

// A dotReader reads a message up to its final dot, and undoes the doubling of
// dots (RFC 5321 §4.5.2). Line ends stay as they came.
//
// Only CRLF, dot, CRLF ends the message, so no text can smuggle in a second.
// Clients that send bare LFs may or may not double a dot after one (smtplib
// does, curl does not), so there a dot is dropped only if another follows.
type dotReader struct {
	in      *bufio.Reader
	lastTwo [2]byte
	err     error
}

func newDotReader(in *bufio.Reader) *dotReader {
	return &dotReader{in: in, lastTwo: [2]byte{'\r', '\n'}}
}

func (r *dotReader) Read(p []byte) (int, error) {
	if r.err != nil || len(p) == 0 {
		return 0, r.err
	}
	ahead := r.peek(1)
	if r.err == nil && r.lastTwo[1] == '\n' && ahead[0] == '.' {
		ahead = r.skipDot()
	}
	if r.err != nil {
		return 0, r.err
	}
	ahead = ahead[:min(len(ahead), len(p))]
	if i := bytes.Index(ahead, []byte("\n.")); i >= 0 {
		ahead = ahead[:i+1]
	}
	for _, c := range ahead[max(0, len(ahead)-2):] {
		r.lastTwo = [2]byte{r.lastTwo[1], c}
	}
	return r.in.Discard(copy(p, ahead))
}

// skipDot deals with the dot that starts a line, and returns what is ahead then.
func (r *dotReader) skipDot() []byte {
	ahead, afterCRLF := r.peek(3), r.lastTwo[0] == '\r'
	skip := 0
	switch {
	case r.err != nil:
	case afterCRLF && string(ahead[:3]) == ".\r\n":
		skip, r.err = 3, io.EOF
	case afterCRLF || ahead[1] == '.':
		skip = 1
	}
	_, _ = r.in.Discard(skip) // they are in the buffer
	return ahead[skip:]
}

// peek returns all that is buffered, once that is at least n bytes.
func (r *dotReader) peek(n int) []byte {
	if _, r.err = r.in.Peek(n); errors.Is(r.err, io.EOF) {
		r.err = io.ErrUnexpectedEOF
	}
	ahead, _ := r.in.Peek(r.in.Buffered())
	return ahead
}
