package eml

import (
	"bytes"
	"strings"

	"github.com/segmentio/asm/ascii"
	"github.com/segmentio/asm/utf8"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const (
	byteOrderMark = "\ufeff"
	replacement   = "\ufffd"

	// maxExpansion is the most UTF-8 that one byte of any charset becomes.
	maxExpansion = 3
	// maxLabels bounds the look-ups that one message can cause.
	maxLabels = 64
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
	buf     *chunks
	word    []byte // the bytes of adjacent encoded words
	text    []byte // the result of decodeWords
}

// suggest offers a part's charset for header bytes that are not UTF-8.
func (cs *charsets) suggest(label string) {
	if cs.hint == "" && label != "us-ascii" {
		cs.hint = label
	}
}

func (cs *charsets) lookup(label []byte) charset {
	switch {
	case len(label) == 0, is(label, "us-ascii"):
		return charset{form: undeclared}
	case is(label, "utf-8"):
		return charset{form: formUTF8}
	case is(label, "iso-8859-1"):
		return charset{extendsASCII, charmap.Windows1252.NewDecoder()}
	}
	if c, ok := cs.byLabel[string(label)]; ok {
		return c
	}
	if len(cs.byLabel) == maxLabels || len(label) > maxLabel {
		return charset{form: unrecognized}
	}
	if cs.byLabel == nil {
		cs.byLabel = map[string]charset{}
	}
	c := charsetNamed(strings.ToLower(strings.TrimSpace(string(label))))
	cs.byLabel[string(label)] = c
	return c
}

// charsetNamed prefers the labels of browsers, which name the supersets that
// senders really use: windows-1252 for ISO 8859-1, GBK for GB 2312.
func charsetNamed(label string) charset {
	var enc encoding.Encoding
	switch squeezed := strings.NewReplacer("-", "", "_", "").Replace(label); squeezed {
	case "ascii", "usascii", "ansix3.41968", "unknown8bit":
		return charset{form: undeclared}
	case "utf7", "unicode11utf7", "unicode20utf7", "csunicode11utf7":
		return charset{form: formUTF7}
	case "utf8", "utf8mb4", "cp65001":
		enc = unicode.UTF8
	case "utf16": // RFC 2781 §4.3
		enc = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case "utf32", "utf32be":
		enc = utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case "utf32le":
		enc = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case "cp932", "shiftjis":
		enc = japanese.ShiftJIS
	case "iso2022jp1", "iso2022jp2", "iso2022jp3", "cp50220", "cp50221":
		enc = japanese.ISO2022JP
	case "cp936", "ms936", "euccn":
		enc = simplifiedchinese.GBK
	case "hzgb2312":
		enc = simplifiedchinese.HZGB2312
	case "cp949", "ms949", "uhc":
		enc = korean.EUCKR
	case "cp950", "ms950":
		enc = traditionalchinese.Big5
	case "cp874":
		enc = charmap.Windows874
	default:
		enc = registered(label, squeezed, strings.ReplaceAll(label, "_", "-"), strings.Replace(squeezed, "win", "cp", 1))
	}
	switch enc {
	case nil:
		return charset{form: unrecognized}
	case unicode.UTF8:
		return charset{form: formUTF8}
	case simplifiedchinese.GBK:
		return charset{extendsASCII, simplifiedchinese.GB18030.NewDecoder()}
	}
	if table, ok := enc.(*charmap.Charmap); ok && table.DecodeByte('A') == 'A' {
		return charset{extendsASCII, enc.NewDecoder()}
	}
	return charset{other, enc.NewDecoder()}
}

// registered returns the encoding of the first spelling that has one.
func registered(spellings ...string) encoding.Encoding {
	for _, label := range spellings {
		if enc, err := htmlindex.Get(label); err == nil && enc != encoding.Replacement {
			return enc
		}
		if enc, err := ianaindex.IANA.Encoding(label); err == nil && enc != nil {
			return enc
		}
	}
	return nil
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
	case c.form == extendsASCII && ascii.Valid(src), c.decoder == nil && utf8.Valid(src):
		yield(src)
		return repairs
	case c.form == formUTF8:
		c.decoder, repairs = unicode.UTF8.NewDecoder(), invalidText
	case c.decoder == nil:
		c.decoder, repairs = charmap.Windows1252.NewDecoder(), repairs|invalidText
	}
	c.decoder.Reset()
	for out := cs.buf.out[:chunkSize]; len(src) > 0; {
		n, used, _ := c.decoder.Transform(out, src, true) // bad bytes become U+FFFD, not errors
		if repairs&invalidText == 0 && bytes.Contains(out[:n], []byte(replacement)) {
			repairs |= invalidText
		}
		if !yield(out[:n]) || used == 0 {
			break
		}
		src = src[used:]
	}
	return repairs
}

func (cs *charsets) appendText(dst, src []byte, c charset, repairs *faults) []byte {
	*repairs |= cs.convert(src, c, func(text []byte) bool {
		dst = append(dst, text...)
		return true
	})
	return dst
}

// appendRaw appends header bytes that stand outside encoded words. They should
// be UTF-8 (RFC 6532 §3.2); older programs use the charset of the body.
func (cs *charsets) appendRaw(dst, src []byte, repairs *faults) []byte {
	if utf8.Valid(src) {
		return append(dst, src...)
	}
	*repairs |= invalidText
	c := cs.lookup([]byte(cs.hint))
	if c.decoder == nil || strings.HasPrefix(cs.hint, "utf") {
		c = charset{form: undeclared}
	}
	return cs.appendText(dst, src, c, repairs)
}
