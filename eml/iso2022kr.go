package eml

import (
	"bytes"

	"golang.org/x/text/transform"
)

// koreanShifts turns ISO-2022-KR (RFC 1557), which golang.org/x/text lacks, into EUC-KR.
type koreanShifts struct{ shifted bool }

// Reset implements [transform.Transformer].
func (k *koreanShifts) Reset() { k.shifted = false }

// Transform implements [transform.Transformer] for a src that holds the whole text.
func (k *koreanShifts) Transform(dst, src []byte, _ bool) (n, used int, err error) {
	const shiftOut, shiftIn, designator = 0x0e, 0x0f, "\x1b$)C"
	for ; used < len(src); used++ {
		switch c := src[used]; {
		case n == len(dst):
			return n, used, transform.ErrShortDst
		case c == shiftOut, c == shiftIn:
			k.shifted = c == shiftOut
		case c == escapeByte && bytes.HasPrefix(src[used:], []byte(designator)):
			used += len(designator) - 1
		default:
			if k.shifted && c > ' ' {
				c |= 0x80
			}
			dst[n] = c
			n++
		}
	}
	return n, used, nil
}
