package eml

import (
	"strings"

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

// maxLabels bounds the look-ups that one message can cause.
const maxLabels = 64

// lookup returns the charset that a label names, in any letter case.
func (cs *charsets) lookup(label []byte) charset {
	switch {
	case len(label) == 0, is(label, "us-ascii"):
		return charset{form: undeclared}
	case is(label, "utf-8"):
		return charset{form: formUTF8}
	case is(label, "iso-8859-1"), is(label, "windows-1252"):
		return cs.singleByte(charmap.Windows1252)
	}
	var buf [32]byte
	label = appendLower(buf[:0], label[:min(len(label), maxLabel)])
	if c, ok := cs.byLabel[string(label)]; ok {
		return c
	}
	if len(cs.byLabel) == maxLabels {
		return charset{form: unrecognized}
	}
	if cs.byLabel == nil {
		cs.byLabel = map[string]charset{}
	}
	c := cs.named(string(trimSpace(label)))
	cs.byLabel[string(label)] = c
	return c
}

// named prefers the labels of browsers, which name the supersets that
// senders really use: windows-1252 for ISO 8859-1, GBK for GB 2312.
func (cs *charsets) named(label string) charset {
	var enc encoding.Encoding
	dashed := strings.ReplaceAll(label, "_", "-")
	switch squeezed := strings.TrimPrefix(strings.ReplaceAll(dashed, "-", ""), "x"); squeezed {
	case "ascii", "usascii", "ansix3.41968", "unknown8bit", "userdefined":
		return charset{form: undeclared}
	case "utf7", "unicode11utf7", "unicode20utf7", "csunicode11utf7":
		return charset{form: formUTF7}
	case "utf8", "utf8mb4", "cp65001":
		enc = unicode.UTF8
	case "utf16", "utf16le": // despite RFC 2781 §4.3, those who leave out the mark write little-endian
		enc = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case "utf16be":
		enc = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case "utf32be":
		enc = utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case "utf32", "utf32le":
		enc = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case "cp932", "windows932", "shiftjis":
		enc = japanese.ShiftJIS
	case "iso2022jp", "iso2022jp1", "iso2022jp2", "iso2022jp3", "cp50220", "cp50221":
		enc = japanese.ISO2022JP
	case "cp936", "ms936", "windows936", "euccn":
		enc = simplifiedchinese.GBK
	case "hzgb2312":
		enc = simplifiedchinese.HZGB2312
	case "cp949", "ms949", "windows949", "uhc", "euckr":
		enc = korean.EUCKR
	case "cp950", "ms950", "windows950":
		enc = traditionalchinese.Big5
	case "iso2022kr", "csiso2022kr":
		return charset{form: other, decoder: transform.Chain(new(koreanShifts), korean.EUCKR.NewDecoder())}
	case "eucjp", "eucjpms", "cp51932":
		enc = japanese.EUCJP
	case "koi8r":
		enc = charmap.KOI8R
	case "macroman":
		enc = charmap.Macintosh
	case "maccyrillic":
		enc = charmap.MacintoshCyrillic
	case "cp858", "ibm858":
		enc = charmap.CodePage858
	case "cp874", "tis620":
		enc = charmap.Windows874
	default:
		codePage := strings.NewReplacer("windows", "cp", "win", "cp", "ansi", "cp").Replace(squeezed)
		enc = registered(label, dashed, squeezed, codePage)
	}
	switch enc {
	case nil:
		return charset{form: unrecognized}
	case unicode.UTF8:
		return charset{form: formUTF8}
	case simplifiedchinese.GBK:
		enc = simplifiedchinese.GB18030
	}
	if table, ok := enc.(*charmap.Charmap); ok && table.DecodeByte('A') == 'A' {
		return cs.singleByte(table)
	}
	return charset{form: other, decoder: enc.NewDecoder()}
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
