// Package search finds messages by the starts of their words.
//
// The databases' own text indexes are paid for in the commit of every message,
// and read all matches of a prefix before they return the newest. So the index
// is ours, and the same on both: a few thousand messages at a time are turned
// into a segment, which lists each of their words with the ticks of the messages
// that have it, in pages of sorted words. A search reads a page or two of each
// segment, newest first, and stops when it has enough.
package search

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxWordBytes is how much of a word counts.
const maxWordBytes = 64

// words yields the runs of letters and digits in text, without their case.
// Chinese and Japanese put no space between words, so there each character is
// one. What a word is belongs to the stored format.
func words(text string) iter.Seq[string] { return split(fold(text)) }

func split(folded string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := folded; rest != ""; {
			length, skip := firstWord(rest)
			if length > 0 && !yield(rest[:min(length, maxWordBytes)]) {
				return
			}
			rest = rest[length+skip:]
		}
	}
}

func fold(text string) string {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return cases.Fold().String(norm.NFKC.String(text))
		}
	}
	return strings.ToLower(text)
}

// firstWord returns the length of the word that starts text, and of the
// character after it if that is part of no word.
func firstWord(text string) (length, skip int) {
	for length < len(text) {
		if c := text[length]; c < utf8.RuneSelf {
			if c-'a' >= 26 && c-'0' >= 10 {
				return length, 1
			}
			length++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[length:])
		switch {
		case !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark):
			return length, size
		case !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana):
			length += size
		case length == 0:
			return size, 0
		default:
			return length, 0
		}
	}
	return length, 0
}

// Prefixes are what a search asks for: each must start a word of the text.
type Prefixes []string

// Parse returns the words of a query, longest first, since that is likely to
// be the rarest.
func Parse(query string) Prefixes {
	prefixes := slices.Compact(slices.Sorted(words(query)))
	slices.SortStableFunc(prefixes, func(a, b string) int { return len(b) - len(a) })
	return prefixes
}

// Match reports whether text has a word for each of the prefixes.
func (p Prefixes) Match(text string) bool {
	if len(p) == 0 {
		return true
	}
	text = fold(text)
	for _, prefix := range p {
		if !strings.Contains(text, prefix) || !startsWord(text, prefix) {
			return false
		}
	}
	return true
}

func startsWord(folded, prefix string) bool {
	for word := range split(folded) {
		if strings.HasPrefix(word, prefix) {
			return true
		}
	}
	return false
}
