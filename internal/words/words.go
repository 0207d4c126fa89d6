// Package words turns a pairing code into five words and back.
//
// The list has 1,024 common English words, picked to be easy to say and to
// spell. No single slip of the keyboard turns one into another, so a typing
// mistake is caught here, before it can use up the code's only guess. The list
// is part of the pairing format and cannot change.
package words

import (
	"crypto/rand"
	_ "embed"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

//go:embed list.txt
var list string

const publicWords = 2

// A Code is two public words, which name a mailbox, and three secret ones.
type Code [5]string

// Random draws a code, every one with the same chance.
func Random() Code {
	all := strings.Fields(list)
	var code Code
	for i := range code {
		var n [2]byte
		rand.Read(n[:])
		code[i] = all[int(binary.BigEndian.Uint16(n[:]))%len(all)] // len(all) divides 2^16
	}
	return code
}

// Parse reads a code in any case, with anything but letters and digits between
// its words. Its errors point at the mistake.
func Parse(text string) (Code, error) {
	var code Code
	typed := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	if len(typed) != len(code) {
		return Code{}, fmt.Errorf("a code has %d words, not %d", len(code), len(typed))
	}
	all := strings.Fields(list)
	for i, word := range typed {
		if _, ok := slices.BinarySearch(all, word); ok {
			code[i] = word
		} else if near := nearest(word, all); len(near) > 0 {
			return Code{}, fmt.Errorf(`word %d is not a code word: did you mean "%s"?`, i+1, strings.Join(near, `" or "`))
		} else {
			return Code{}, fmt.Errorf("word %d is not a code word", i+1)
		}
	}
	return code, nil
}

// String spells c for a person.
func (c Code) String() string { return strings.Join(c[:], "-") }

// Public returns the words that the relay may learn, with a space between.
func (c Code) Public() string { return strings.Join(c[:publicWords], " ") }

// Secret returns the other words, with spaces between.
func (c Code) Secret() string { return strings.Join(c[publicWords:], " ") }
