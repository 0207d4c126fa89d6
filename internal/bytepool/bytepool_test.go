package bytepool

import (
	"testing"

	"pgregory.net/rapid"
)

func TestBuffersFitClosely(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(0, 2<<20).Draw(t, "n")
		Put(make([]byte, n)) // one that is not ours must do no harm
		buffer := Get(n)
		if len(buffer) != n || cap(buffer) > max(n+n/4, smallest) {
			t.Fatalf("asked for %d, got length %d and capacity %d", n, len(buffer), cap(buffer))
		}
		clear(buffer[:cap(buffer)])
		Put(buffer)
	})
}

func TestEachPoolHoldsOneSize(t *testing.T) {
	sizes := map[any]int{}
	for n := 0; n <= largest; n += 61 {
		pool, size := class(n)
		if known, ok := sizes[pool]; ok && known != size || size < n {
			t.Fatalf("%d bytes get size %d from a pool of %d", n, size, known)
		}
		sizes[pool] = size
	}
}
