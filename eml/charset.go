package eml

import (
	"bytes"

	"github.com/segmentio/asm/ascii"
	"github.com/segmentio/asm/utf8"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	byteOrderMark = "\ufeff"
	replacement   = "\ufffd"
	escapeByte    = 0x1b

	// maxExpansion is the most UTF-8 that one byte of any charset becomes.
	maxExpansion = 3
)

// A charset says how to turn bytes into UTF-8.
type charset struct {
	form    form
	decoder transform.Transformer // for the forms extendsASCII and other
}

type form uint8

const (
	undeclared form = iota // or declared as ASCII, which senders do without looking
	unrecognized
	formUTF8
	formUTF7
	extendsASCII
	other
)

// charsets converts the text of one message.
type charsets struct {
	byLabel map[string]charset
	hint    string // the first charset that the message declares

	// These are kept from one message to the next.
	tables map[*charmap.Charmap]*byteTable
	buf    *chunks
	word   []byte // the bytes of adjacent encoded words
	text   []byte // the result of decodeWords
}

// suggest offers a part's charset for header bytes that are not UTF-8.
func (cs *charsets) suggest(label string) {
	if cs.hint == "" && label != "us-ascii" {
		cs.hint = label
	}
}

// ofHTML returns the charset that a page names for itself, for a part that names none.
func (cs *charsets) ofHTML(page []byte) charset {
	const prescan = 1024 // as far as browsers look
	var buf [prescan]byte
	_, meta, _ := bytes.Cut(appendLower(buf[:0], page[:min(len(page), prescan)]), []byte("<meta"))
	_, value, _ := bytes.Cut(meta, []byte("charset="))
	if label := charsetLabel(value); !bytes.HasPrefix(label, []byte("utf")) {
		return cs.lookup(label)
	}
	return charset{form: undeclared}
}

// convert gives src to yield as UTF-8, in pieces, until it returns false.
// Text in no usable charset is UTF-8 if it can be, and else windows-1252.
func (cs *charsets) convert(src []byte, c charset, yield func([]byte) bool) (repairs faults) {
	if c.form == unrecognized {
		repairs = unknownCharset
	}
	switch {
	case c.form == formUTF7:
		return convertUTF7(src, cs.buf.out[:0], yield)
	case c.form == undeclared && hasKanjiEscape(src) && ascii.Valid(src):
		c.decoder, repairs = japanese.ISO2022JP.NewDecoder(), invalidText
	case c.form == extendsASCII && ascii.Valid(src), c.decoder == nil && utf8.Valid(src):
		yield(src)
		return repairs
	case c.form == formUTF8:
		c.decoder, repairs = unicode.UTF8.NewDecoder(), invalidText
	case c.decoder == nil:
		c, repairs = cs.singleByte(charmap.Windows1252), repairs|invalidText
	}
	c.decoder.Reset()
	for out := cs.buf.out[:chunkSize]; ; {
		n, used, err := c.decoder.Transform(out, src, true) // bad bytes become U+FFFD, not errors
		if repairs&invalidText == 0 && bytes.Contains(out[:n], []byte(replacement)) {
			repairs |= invalidText
		}
		if src = src[used:]; !yield(out[:n]) || err == nil || n+used == 0 {
			return repairs
		}
	}
}

func (cs *charsets) appendText(dst, src []byte, c charset, repairs *faults) []byte {
	*repairs |= cs.convert(src, c, func(text []byte) bool {
		dst = append(dst, text...)
		return true
	})
	return dst
}
