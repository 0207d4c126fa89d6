package eml

import "strings"

// An arena makes many short strings out of few allocations.
type arena struct {
	block  strings.Builder
	labels [16]string // by length
}

// reserve makes room for size bytes in the current block.
func (a *arena) reserve(size int) {
	const smallestBlock = 256
	if a.block.Cap()-a.block.Len() < size {
		a.block.Reset()
		a.block.Grow(max(size, smallestBlock))
	}
}

// keep returns b as a string.
func (a *arena) keep(b []byte) string {
	a.reserve(len(b))
	a.block.Write(b)
	return a.block.String()[a.block.Len()-len(b):]
}

// lowerLabel returns b in lower case. Parts tend to repeat their labels, so
// the latest ones are shared.
func (a *arena) lowerLabel(b []byte) string {
	if len(b) == 0 {
		return ""
	}
	b = b[:min(len(b), maxLabel)]
	recent := &a.labels[len(b)%len(a.labels)]
	if string(b) != *recent {
		var buf [64]byte
		*recent = a.keep(appendLower(buf[:0], b))
	}
	return *recent
}
