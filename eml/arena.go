package eml

import "strings"

// An arena makes many short strings out of few allocations.
type arena struct{ block strings.Builder }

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
