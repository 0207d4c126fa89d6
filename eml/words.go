package eml

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// An encodedWord is =?label?encoding?text?= (RFC 2047 §2).
type encodedWord struct {
	label, text []byte
	base64      bool
	size        int
}

// readWord reads the encoded word that b begins with. If it fails only for
// want of an end, no later word in b has one either.
func readWord(b []byte) (w encodedWord, ok, endless bool) {
	if !bytes.HasPrefix(b, []byte("=?")) {
		return w, false, false
	}
	i := 2
	for i < len(b) && b[i] != '?' && b[i] > ' ' {
		i++
	}
	if i+2 >= len(b) || b[i] != '?' || b[i+2] != '?' || b[i+1]|0x20 != 'b' && b[i+1]|0x20 != 'q' {
		return w, false, false
	}
	text, _, ok := bytes.Cut(b[i+3:], []byte("?="))
	label, _, _ := bytes.Cut(b[2:i], []byte("*")) // a language may follow (RFC 2231 §5)
	return encodedWord{label: label, text: text, base64: b[i+1]|0x20 == 'b', size: i + 3 + len(text) + 2}, ok, !ok
}

// decodeWords returns unfolded header text as UTF-8, valid until the next call.
// Adjacent words in one charset are converted together, because senders split
// characters between them.
func (cs *charsets) decodeWords(b []byte, repairs *faults) []byte {
	if !bytes.Contains(b, []byte("=?")) && isRawUTF8(b) {
		return b
	}
	out := cs.text[:0]
	var current charset // of the words in cs.word
	var carried base64State
	flush := func() {
		carried = base64State{}
		if len(cs.word) > 0 {
			out, cs.word = cs.appendText(out, cs.word, current, repairs), cs.word[:0]
		}
	}
	done := 0
	for i := 0; i+1 < len(b); i++ {
		if b[i] != '=' || b[i+1] != '?' {
			continue
		}
		w, ok, endless := readWord(b[i:])
		if endless {
			break
		}
		if !ok {
			continue
		}
		if between := b[done:i]; done == 0 || skipSpace(between, 0) < len(between) { // RFC 2047 §6.2
			flush()
			out = cs.appendRaw(out, between, repairs)
		}
		if c := cs.lookup(w.label); c != current || c.form == formUTF7 {
			flush()
			current = c
		}
		cs.word = w.appendBytes(cs.word, &carried, repairs)
		done = i + w.size
		i = done - 1
	}
	flush()
	cs.text = cs.appendRaw(out, b[done:], repairs)
	if bytes.Contains(cs.text, []byte(byteOrderMark)) { // each UTF-16 word brings one
		return bytes.ReplaceAll(cs.text, []byte(byteOrderMark), nil)
	}
	return cs.text
}

// appendBytes undoes the word's encoding. Bits are carried from one word to the
// next if the sender cut the base64 instead of the text.
func (w *encodedWord) appendBytes(dst []byte, carried *base64State, repairs *faults) []byte {
	d := decoder{src: w.text, base64: *carried}
	*carried = base64State{}
	if !w.base64 {
		return appendUnescaped(dst, w.text, '=', '_')
	}
	dst = slices.Grow(dst, len(w.text))
	n := d.stepRoughBase64(dst[len(dst):cap(dst)], len(w.text))
	if *repairs |= d.faults; d.base64.cutShort() {
		*carried = d.base64
	}
	return dst[:len(dst)+n]
}

// isRawUTF8 reports whether header bytes need no conversion. ISO-2022-JP would
// pass for UTF-8, but for its escapes.
func isRawUTF8(b []byte) bool { return utf8.Valid(b) && !hasKanjiEscape(b) }

func hasKanjiEscape(b []byte) bool {
	i := bytes.IndexByte(b, escapeByte)
	return i >= 0 && bytes.HasPrefix(b[i+1:], []byte("$B"))
}

// appendRaw appends header bytes that stand outside encoded words. They should
// be UTF-8 (RFC 6532 §3.2); older programs use the charset of the body.
func (cs *charsets) appendRaw(dst, src []byte, repairs *faults) []byte {
	if isRawUTF8(src) {
		return append(dst, src...)
	}
	*repairs |= invalidText
	var c charset
	if !strings.HasPrefix(cs.hint, "utf") && !hasKanjiEscape(src) {
		c = cs.lookup([]byte(cs.hint))
	}
	return cs.appendText(dst, src, c, repairs)
}

// appendUnescaped undoes hex escapes, and turns the byte space into a space.
func appendUnescaped(dst, text []byte, escape, space byte) []byte {
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == space:
			c = ' '
		case c == escape && i+2 < len(text):
			if value, ok := hexByte(text[i+1], text[i+2]); ok {
				c, i = value, i+2
			}
		}
		dst = append(dst, c)
	}
	return dst
}
