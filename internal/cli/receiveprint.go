package cli

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/postern-relay/postern/internal/printable"
	"github.com/postern-relay/postern/link"
)

// A messagePrinter writes messages of any size in constant memory. Each is
// written out before its method returns, as the link then commits it.
type messagePrinter struct {
	out      *bufio.Writer
	terminal bool
	buffer   []byte
}

func newMessagePrinter(w io.Writer) *messagePrinter {
	const size = 64 << 10
	return &messagePrinter{bufio.NewWriterSize(w, size), isTerminal(w), make([]byte, size)}
}

// plain prints a file's path or a message, and ends the line. Binary data, told
// by a zero byte as grep does, gets no line end, so it can be piped as sent.
func (p *messagePrinter) plain(m *link.Message) error {
	if m.Path != "" {
		fmt.Fprintln(p.out, m.Path)
		return p.out.Flush()
	}
	binary, endsLine := false, false
	err := p.eachPiece(m.Body, func(piece []byte) {
		binary, endsLine = binary || bytes.IndexByte(piece, 0) >= 0, piece[len(piece)-1] == '\n'
		if p.terminal {
			piece = []byte(printable.Text(string(piece)))
		}
		p.write(piece)
	})
	if err != nil {
		return err
	}
	if !endsLine && (!binary || p.terminal) {
		fmt.Fprintln(p.out)
	}
	return p.out.Flush()
}

func (p *messagePrinter) json(m *link.Message) error {
	fmt.Fprintf(p.out, `{"id":%d,`, m.ID)
	if err := p.jsonContent(m); err != nil {
		return err
	}
	fmt.Fprintf(p.out, `","size":%d}`+"\n", m.Size)
	return p.out.Flush()
}

// jsonContent stops short of the quote that ends the content.
func (p *messagePrinter) jsonContent(m *link.Message) error {
	if m.Path != "" {
		fmt.Fprint(p.out, `"kind":"file","path":"`)
		p.jsonText([]byte(m.Path))
		return nil
	}
	isText := true
	if err := p.eachPiece(m.Body, func(piece []byte) { isText = isText && utf8.Valid(piece) }); err != nil {
		return err
	}
	if _, err := m.Body.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if isText {
		fmt.Fprint(p.out, `"kind":"text","text":"`)
		return p.eachPiece(m.Body, p.jsonText)
	}
	fmt.Fprint(p.out, `"kind":"bytes","data":"`)
	encoder := base64.NewEncoder(base64.StdEncoding, p.out)
	if _, err := io.CopyBuffer(encoder, m.Body, p.buffer); err != nil {
		return err
	}
	return encoder.Close()
}

// jsonText writes the inside of a JSON string, which is safe on a terminal.
func (p *messagePrinter) jsonText(text []byte) {
	quoted, _ := json.Marshal(string(text)) // a string always encodes
	p.write(printable.JSON(quoted[1 : len(quoted)-1]))
}

// write leaves a failure for Flush to report.
func (p *messagePrinter) write(b []byte) { _, _ = p.out.Write(b) }

// eachPiece reads r in pieces that cut neither a character nor a CRLF in two.
func (p *messagePrinter) eachPiece(r io.Reader, use func(piece []byte)) error {
	pieces := bufio.NewScanner(r)
	pieces.Buffer(p.buffer, len(p.buffer))
	pieces.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF {
			data = bytes.TrimSuffix(wholeRunes(data), []byte("\r"))
		}
		if len(data) == 0 {
			return 0, nil, nil
		}
		return len(data), data, nil
	})
	for pieces.Scan() {
		use(pieces.Bytes())
	}
	return pieces.Err()
}

// wholeRunes drops the start of a character from the end of b.
func wholeRunes(b []byte) []byte {
	for i := len(b) - 1; i >= max(0, len(b)-utf8.UTFMax); i-- {
		if utf8.RuneStart(b[i]) && !utf8.FullRune(b[i:]) {
			return b[:i]
		}
	}
	return b
}
