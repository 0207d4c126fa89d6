// Package bytepool reuses the buffers that hold bodies, which would otherwise
// be most of what the garbage collector has to do.
package bytepool

import (
	"math/bits"
	"sync"
	"unsafe"
)

const (
	smallest = 512
	largest  = 32 << 20

	// Four sizes to each doubling waste at most a fifth of a buffer, also on
	// bodies just past a power of two, as full envelopes are.
	stepBits = 2
)

var pools [bits.UintSize << stepBits]sync.Pool

// class returns the pool for buffers of at least n bytes, and their size.
func class(n int) (pool *sync.Pool, size int) {
	last := max(n, smallest) - 1
	shift := bits.Len(uint(last)) - 1 - stepBits
	step := last >> shift
	return &pools[shift<<stepBits+step], (step + 1) << shift
}

// Get returns a buffer of length n. It may still hold its last user's bytes.
func Get(n int) []byte {
	if n > largest {
		return make([]byte, n)
	}
	pool, size := class(n)
	if first, ok := pool.Get().(*byte); ok {
		return unsafe.Slice(first, size)[:n]
	}
	return make([]byte, n, size)
}

// Put takes back a buffer from [Get]. Nothing may use it afterwards.
func Put(buffer []byte) {
	if cap(buffer) > largest {
		return
	}
	if pool, size := class(cap(buffer)); size == cap(buffer) {
		// A pointer fits in an interface; a slice would be allocated each time.
		pool.Put(unsafe.SliceData(buffer))
	}
}
