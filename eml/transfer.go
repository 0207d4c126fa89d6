package eml

import (
	"bytes"
	"slices"
)

// A transfer is a Content-Transfer-Encoding. None decodes to more bytes than
// it was given, which [parser.contentBound] relies on.
type transfer uint8

const (
	identity transfer = iota
	base64Encoded
	quotedPrintable
	uuencoded
)

// chunkSize is small enough for content to stay in the processor's nearest
// cache between steps.
const chunkSize = 8 << 10

// chunks are the working buffers of decoding. The slack lets a step finish the
// line or vector it is on.
type chunks struct{ in, out [chunkSize + chunkSlack]byte }

const chunkSlack = 128

// A decoder undoes a transfer encoding a chunk at a time.
type decoder struct {
	transfer transfer
	src      []byte
	faults   faults
	base64   base64State
	begun    bool // the first line of uuencoded data has been found
}

// step decodes about a chunk of d.src. Beyond what it decodes, it may write to
// chunkSlack bytes of dst.
func (d *decoder) step(dst []byte, buf *chunks) int {
	switch d.transfer {
	case base64Encoded:
		return d.stepBase64(dst, buf.in[:chunkSize])
	case quotedPrintable:
		return d.stepQuotedPrintable(dst)
	default:
		return d.stepUU(dst)
	}
}

// stream gives the decoded content to yield in pieces, until it returns false.
func (t transfer) stream(src []byte, buf *chunks, yield func([]byte) bool) faults {
	if t == identity {
		yield(src)
		return 0
	}
	d := decoder{transfer: t, src: src}
	for len(d.src) > 0 {
		if n := d.step(buf.out[:], buf); !yield(buf.out[:n]) {
			break
		}
	}
	return d.faults
}

// decodeAll decodes src, which is not in the identity encoding, over dst.
func (t transfer) decodeAll(dst, src []byte, buf *chunks) ([]byte, faults) {
	dst = slices.Grow(dst[:0], len(src)+chunkSlack)
	d := decoder{transfer: t, src: src}
	for len(d.src) > 0 {
		dst = dst[:len(dst)+d.step(dst[len(dst):cap(dst)], buf)]
	}
	return dst, d.faults
}

// stepQuotedPrintable follows RFC 2045 §6.7, and leaves a stray equals sign as
// it is. Blanks at the end of a line stay too: senders fail to escape them far
// more often than relays add them.
func (d *decoder) stepQuotedPrintable(dst []byte) (n int) {
	src, i := d.src, 0
	for stop := min(len(src), chunkSize); i < stop; {
		if src[i] != '=' {
			run := copyUntil(dst[n:], src[i:stop], '=')
			if n, i = n+run, i+run; i == stop {
				break
			}
		}
		if i+2 < len(src) {
			if c, ok := hexByte(src[i+1], src[i+2]); ok {
				dst[n] = c
				n, i = n+1, i+3
				continue
			}
		}
		end := i + 1
		for end < len(src) && isBlank(src[end]) {
			end++
		}
		switch {
		case end == len(src):
			i = end
		case src[end] == '\r' && end+1 < len(src) && src[end+1] == '\n':
			i = end + 2
		case src[end] == '\r' || src[end] == '\n':
			i = end + 1
		default:
			d.faults |= invalidQuotedPrintable
			dst[n] = '='
			n, i = n+1, i+1
		}
	}
	d.src = src[i:]
	return n
}

// stepUU decodes the lines between "begin" and "end".
func (d *decoder) stepUU(dst []byte) (n int) {
	if !d.begun {
		d.begun = true
		if i := bytes.Index(d.src, []byte("begin ")); i >= 0 {
			d.src = d.src[lineEnd(d.src, i):]
		}
	}
	for len(d.src) > 0 && n < chunkSize {
		end := lineEnd(d.src, 0)
		line := d.src[:end]
		d.src = d.src[min(end+1, len(d.src)):]
		if len(line) == 0 {
			continue
		}
		if string(line) == "end" {
			d.src = nil
			break
		}
		size := int((line[0] - ' ') & 63)
		if size > len(line) {
			size = len(line)
			d.faults |= invalidUUEncode
		}
		for i, out := 1, 0; out < size; i, out = i+4, out+3 {
			var group uint32
			for j := i; j < i+4; j++ {
				if group <<= 6; j < len(line) { // relays strip trailing spaces, which are zeros
					group |= uint32((line[j] - ' ') & 63)
				}
			}
			dst[n+out], dst[n+out+1], dst[n+out+2] = byte(group>>16), byte(group>>8), byte(group)
		}
		n += size
	}
	return n
}
