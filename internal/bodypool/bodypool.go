// Package bodypool bounds the memory that mail takes up on its way in and out,
// and keeps any one app from taking all of it.
package bodypool

import (
	"sync"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/bytepool"
	"github.com/postern-relay/postern/internal/problem"
)

// An app may hold this many times what it leaves free. Alone it gets three
// quarters of the pool, and however many fill their share, some is left for the
// next: the "dynamic threshold" by which switches share their packet buffers.
const heldPerFree = 3

// A Pool is an amount of memory. Asking for more than is left fails at once.
type Pool struct {
	size int64

	mu    sync.Mutex
	total int64
	byApp map[uuid.UUID]int64
}

// New returns a pool of size bytes.
func New(size int64) *Pool {
	return &Pool{size: size, byApp: map[uuid.UUID]int64{}}
}

// Held returns the number of bytes in use.
func (p *Pool) Held() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.total
}

// resize changes how much a buffer counts for, if the pool allows that or is
// forced to. A buffer that is alone may fill the pool, which may be small.
func (p *Pool) resize(b *Buffer, size int64, force bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	total, held := p.total+size-b.held, p.byApp[b.app]+size-b.held
	fitsAlone := total == size && size <= p.size
	if !force && !fitsAlone && held > heldPerFree*(p.size-total) {
		return false
	}
	p.total, p.byApp[b.app], b.held = total, held, size
	return true
}

// A Buffer is bytes that count against a pool until they are released.
type Buffer struct {
	Bytes []byte

	pool *Pool
	app  uuid.UUID
	held int64
}

// Buffer returns an empty buffer on the app's account.
func (p *Pool) Buffer(app uuid.UUID) *Buffer { return &Buffer{pool: p, app: app} }

// Reserve claims size bytes in all, for content that [Buffer.Replace] will bring.
func (b *Buffer) Reserve(size int64) error {
	switch {
	case b.pool.resize(b, size, false):
		return nil
	case size > b.pool.size:
		return problem.ReservationFailed.Errorf("the message needs more memory than the server's body_memory of %d bytes; have that raised", b.pool.size)
	}
	return problem.ReservationFailed.Errorf("the memory for this app's messages in transit is used up; try again with fewer at once")
}

// Grow makes room for size bytes in all, and keeps the content.
func (b *Buffer) Grow(size int) error {
	if err := b.Reserve(int64(size)); err != nil {
		return err
	}
	grown := bytepool.Get(size)[:len(b.Bytes)]
	copy(grown, b.Bytes)
	bytepool.Put(b.Bytes)
	b.Bytes = grown
	return nil
}

// Replace recycles the content and holds other bytes instead. They exist
// already, so they are counted even if that overdraws the pool, which then
// refuses everything else until they are released.
func (b *Buffer) Replace(content []byte) { b.hold(content, len(content)) }

func (b *Buffer) hold(content []byte, size int) {
	b.pool.resize(b, int64(size), true)
	bytepool.Put(b.Bytes)
	b.Bytes = content
}

// Release gives the memory back. Nothing may use the bytes afterwards.
func (b *Buffer) Release() { b.Replace(nil) }
