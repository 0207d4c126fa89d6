package eml

import (
	"bytes"

	"github.com/segmentio/asm/base64"
)

// What base64Values holds for bytes outside the alphabet.
const (
	base64Space = 64 + iota
	base64Pad
	base64Junk
)

var base64Values = func() (values [256]byte) {
	for i := range values {
		values[i] = base64Junk
	}
	for i, c := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" {
		values[c] = byte(i)
	}
	values[' '], values['\t'], values['\r'], values['\n'] = base64Space, base64Space, base64Space, base64Space
	values['='] = base64Pad
	return values
}()

type base64State struct {
	bits, count uint // bits read and not yet written
	padded      bool // the last thing read was padding
	vetted      int  // how many bytes of the source are known to hold no junk
}

// cutShort reports whether the data stopped inside a byte. Where only the
// padding is missing, the bits left over are zero.
func (s base64State) cutShort() bool { return s.count == 6 || s.bits&(1<<s.count-1) != 0 }

// stepBase64 hands clean lines to the vector decoder and all else to a byte loop.
func (d *decoder) stepBase64(dst, lines []byte) int {
	if d.base64.count == 0 && !d.base64.padded {
		gathered, used := gatherLines(lines, d.src)
		// The decoder skips line ends, so a short result also means "not clean".
		n, err := base64.RawStdEncoding.Decode(dst, lines[:gathered])
		if worthwhile := gathered >= min(len(d.src)/2, chunkSize/16); worthwhile && n > 0 && n == gathered/4*3 && err == nil {
			d.src, d.base64.vetted = d.src[used:], 0
			return n
		}
	}
	// A group of four usually ends with its line, so the next step can be quick again.
	chunk := d.src[:min(len(d.src), chunkSize)]
	return d.stepRoughBase64(dst, lineEnd(chunk, min(len(chunk), chunkSize-chunkSlack)))
}

// gatherLines copies whole groups of four from the lines of src to dst, and
// returns how much of each it used. It stops before padding and short lines.
func gatherLines(dst, src []byte) (gathered, used int) {
	const shortLine = 16
	src = src[:min(len(src), len(dst))]
	width, stride := 0, 0 // of the line before, without and with its line end
	for pos := 0; pos < len(src); pos += stride {
		rest := src[pos:]
		if width < shortLine || stride > len(rest) || rest[stride-1] != '\n' || rest[width] > '\r' || rest[width-1] == '=' {
			if stride = bytes.IndexByte(rest, '\n') + 1; stride == 0 {
				stride = len(rest)
			}
			for width = stride; width > 0 && base64Values[rest[width-1]] >= 64; {
				width--
			}
			if width < shortLine && pos > 0 { // the first may be the rest of a long one
				break
			}
			if tail := string(rest[width:stride]); tail != "\r\n" && tail != "\n" {
				gathered, used = gathered+copy(dst[gathered:], rest[:width]), pos+width
				break
			}
		} else if stride-width == 2 && rest[width] != '\r' {
			break
		}
		gathered, used = gathered+copy(dst[gathered:], rest[:width]), pos+width
	}
	return gathered &^ 3, used - gathered&3
}

// stepRoughBase64 decodes d.src[:size], skipping junk (RFC 2045 §6.8) and doing
// without padding. After padding, a clean line is another piece encoded by
// itself, and anything else is a footer that a mailing list added.
func (d *decoder) stepRoughBase64(dst []byte, size int) (n int) {
	s := d.base64
	for i, c := range d.src[:size] {
		value := base64Values[c]
		if value < 64 && !s.padded {
			if s.bits, s.count = s.bits<<6|uint(value), s.count+6; s.count >= 8 {
				s.count -= 8
				dst[n] = byte(s.bits >> s.count)
				n++
			}
			continue
		}
		switch {
		case value == base64Space:
		case value == base64Pad:
			s.padded = s.padded || s.count != 0
			s.count = 0
		case opensFooter(d.src, i):
			d.src, d.faults = nil, d.faults|invalidBase64
			return n
		case !s.padded:
			d.faults |= invalidBase64
		default:
			d.faults |= invalidBase64
			if i >= s.vetted {
				if s.vetted = cleanLine(d.src, i); s.vetted < 0 {
					d.src = nil
					return n
				}
			}
			s.bits, s.count, s.padded = uint(value), 6, false
		}
	}
	s.vetted -= size
	d.src, d.base64 = d.src[size:], s
	if len(d.src) == 0 && s.count != 0 {
		d.faults |= invalidBase64
	}
	return n
}

// opensFooter reports whether a rule of dashes or underscores begins a line at b[i].
func opensFooter(b []byte, i int) bool {
	return (b[i] == '-' || b[i] == '_') && i > 0 && b[i-1] == '\n' && i+1 < len(b) && b[i+1] == b[i]
}

// cleanLine returns the end of the line at b[i], or -1 if it is not base64.
func cleanLine(b []byte, i int) int {
	for i < len(b) && (base64Values[b[i]] < 64 || b[i] == '=') {
		i++
	}
	end := i
	for end < len(b) && isBlank(b[end]) {
		end++
	}
	if end < len(b) && b[end] != '\r' && b[end] != '\n' {
		return -1
	}
	return i
}
