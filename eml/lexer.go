package eml

import "bytes"

// A lexeme is a word or mark of an address list (RFC 5322 §3.2).
type lexeme struct {
	text   []byte // without the quotes or parentheses around it
	class  byte   // one of those below, or the mark itself
	spaced bool   // white space comes before it
}

const (
	lexEnd = iota
	lexAtom
	lexEncoded // an encoded word that is not part of an address
	lexQuoted
	lexComment
)

// endsAtom leaves out the dot and the at sign, so that a plain address is one atom.
var endsAtom = [256]bool{
	' ': true, '\t': true, '\r': true, '\n': true,
	'<': true, '>': true, ',': true, ';': true, ':': true, '"': true, '(': true,
}

// maxLookahead bounds the search for the end of an encoded word or a domain literal.
const maxLookahead = 128

type lexer struct {
	src []byte
	pos int

	// Once a quote or comment is found to have no end, later ones are plain
	// text, so that the search is made only once.
	openQuote, openComment bool
}

func (x *lexer) next() lexeme {
	start := skipSpace(x.src, x.pos)
	l := lexeme{spaced: start > x.pos}
	if x.pos = start; start == len(x.src) {
		return l
	}
	switch c := x.src[start]; c {
	case '<', '>', ',', ';', ':':
		x.pos++
		l.class, l.text = c, x.src[start:x.pos]
		return l
	case '"':
		for i := start + 1; i < len(x.src) && !x.openQuote; i++ {
			switch x.src[i] {
			case '\\':
				i++
			case '"':
				l.class, l.text, x.pos = lexQuoted, x.src[start+1:i], i+1
				return l
			}
		}
		x.openQuote = true
		x.pos++
		l.class = lexComment // an empty one, to drop the stray quote
		return l
	case '(':
		if !x.openComment {
			end, closed := skipComment(x.src, start)
			if x.openComment = !closed; closed {
				l.class, l.text, x.pos = lexComment, x.src[start+1:end-1], end
				return l
			}
		}
	}
	l.class = x.skipAtom()
	l.text = x.src[start:x.pos]
	return l
}

// skipAtom takes at least one byte. Senders leave commas and brackets
// unescaped in encoded words, so these are taken whole.
func (x *lexer) skipAtom() (class byte) {
	if w, ok, _ := readWord(x.ahead(x.pos)); ok && bytes.IndexByte(w.text, ' ') < 0 {
		if x.pos += w.size; x.pos == len(x.src) || endsAtom[x.src[x.pos]] {
			return lexEncoded
		}
	}
	src, i := x.src, x.pos+1
	for ; i < len(src) && !endsAtom[src[i]]; i++ {
		if src[i] == '[' && src[i-1] == '@' {
			i += max(0, bytes.IndexByte(x.ahead(i), ']'))
		}
	}
	x.pos = i
	return lexAtom
}

func (x *lexer) ahead(i int) []byte { return x.src[i:min(len(x.src), i+maxLookahead)] }

func (l lexeme) hasAt() bool { return l.class == lexAtom && bytes.IndexByte(l.text, '@') >= 0 }

// continues reports whether l belongs to the same address as the word before
// it. The obsolete syntax allows white space around dots and the at sign.
func (l lexeme) continues(before lexeme) bool {
	joins := func(c byte) bool { return c == '.' || c == '@' }
	return !l.spaced || l.class == lexAtom && joins(l.text[0]) ||
		before.class == lexAtom && (before.text[len(before.text)-1] == '@' || string(before.text) == ".")
}

// appendPlain appends the text without its backslash escapes.
func (l lexeme) appendPlain(dst []byte) []byte {
	if l.class != lexQuoted && l.class != lexComment {
		return append(dst, l.text...)
	}
	for i := 0; i < len(l.text); i++ {
		if l.text[i] == '\\' && i+1 < len(l.text) {
			i++
		}
		dst = append(dst, l.text[i])
	}
	return dst
}
