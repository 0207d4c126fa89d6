package eml

import (
	"unicode/utf16"
	"unicode/utf8"
)

// convertUTF7 decodes RFC 2152, which Exchange still writes in its notices and
// golang.org/x/text lacks. It collects pieces in out.
func convertUTF7(src, out []byte, yield func([]byte) bool) (repairs faults) {
	var (
		shifted     bool
		bits, count uint
		high        rune // a surrogate that waits for its other half
	)
	damaged := func() {
		out, high = append(out, replacement...), 0
		repairs = invalidText
	}
	for i, c := range src {
		if len(out) >= chunkSize {
			if !yield(out) {
				return repairs
			}
			out = out[:0]
		}
		if value := base64Values[c]; shifted && value < 64 {
			if bits, count = bits<<6|uint(value), count+6; count < 16 {
				continue
			}
			count -= 16
			switch unit := rune(uint16(bits >> count)); {
			case high == 0 && utf16.IsSurrogate(unit):
				high = unit
			case high == 0:
				out = utf8.AppendRune(out, unit)
			default:
				out, high = utf8.AppendRune(out, utf16.DecodeRune(high, unit)), 0
			}
			continue
		}
		if high != 0 {
			damaged()
		}
		switch {
		case shifted && c == '-':
			if src[i-1] == '+' && bits == 0 {
				out = append(out, '+')
			}
		case c >= utf8.RuneSelf:
			damaged()
		case c != '+':
			out = append(out, c)
		}
		shifted, bits, count = c == '+', 0, 0
	}
	if high != 0 {
		damaged()
	}
	yield(out)
	return repairs
}
