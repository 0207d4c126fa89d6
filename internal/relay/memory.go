package relay

import (
	"container/list"
	"context"
	"net/netip"
	"sync"
	"time"
)

const (
	// Up to freeMemory bytes count as the cost of the connection, so that small
	// envelopes never wait behind large ones.
	freeMemory = 16 << 10

	// While others wait for memory, a client that holds some may pause for this long.
	pressedTimeout = time.Second
)

// A memoryPool bounds the bytes held for uploads and fetches. A request takes
// all that it will need at once, so that holders cannot block each other.
//
// Three rules keep stalled clients from locking others out: an address holds at
// most half of the pool, the address that asks for least goes first, and while
// anyone waits, holders that have stopped moving are cut off.
type memoryPool struct {
	size int

	mu      sync.Mutex
	used    int
	shares  map[netip.Addr]*share
	queued  map[*share]struct{} // those with a request waiting
	paused  map[*lease]time.Time
	arrived uint64
	patrol  *time.Timer // set while queued is not empty
}

// A share is one address's part in the pool.
type share struct {
	address netip.Addr
	held    int
	wanted  int       // held, or waited for
	waiting list.List // of *lease, oldest first
	arrival uint64
}

// A lease is memory held by one request. A nil lease is one too small to count.
type lease struct {
	pool      *memoryPool
	share     *share
	size      int
	interrupt func() // ends the request's wait for its client
	granted   chan struct{}

	// Guarded by pool.mu.
	place *list.Element // in share.waiting, until granted
	cut   bool
}

func newMemoryPool(size int) *memoryPool {
	return &memoryPool{
		size:   size,
		shares: map[netip.Addr]*share{},
		queued: map[*share]struct{}{},
		paused: map[*lease]time.Time{},
	}
}

// acquire waits for size bytes, and gives up after stallTimeout.
func (p *memoryPool) acquire(ctx context.Context, address netip.Addr, size int, interrupt func()) (*lease, error) {
	if size <= freeMemory {
		return nil, nil
	}
	l := &lease{pool: p, size: min(size, p.size/2), interrupt: interrupt, granted: make(chan struct{})}
	if p.enqueue(l, address) {
		return l, nil
	}
	select {
	case <-l.granted:
		return l, nil
	case <-ctx.Done():
	case <-time.After(stallTimeout):
	}
	l.release()
	return nil, errUnavailable
}

func (p *memoryPool) enqueue(l *lease, address netip.Addr) (granted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.share = p.shares[address]; l.share == nil {
		p.arrived++
		l.share = &share{address: address, arrival: p.arrived}
		p.shares[address] = l.share
	}
	l.share.wanted += l.size
	l.place = l.share.waiting.PushBack(l)
	p.queued[l.share] = struct{}{}
	p.grant()
	if l.place != nil && p.patrol == nil {
		p.patrol = time.AfterFunc(pressedTimeout/4, p.cutStalled)
	}
	return l.place == nil
}

// grant hands out free memory until the next in turn does not fit.
func (p *memoryPool) grant() {
	for l := p.nextInTurn(); l != nil && p.used+l.size <= p.size; l = p.nextInTurn() {
		p.dequeue(l)
		p.used += l.size
		l.share.held += l.size
		close(l.granted)
	}
}

func (p *memoryPool) nextInTurn() (next *lease) {
	for s := range p.queued {
		first := s.waiting.Front().Value.(*lease)
		if s.held+first.size <= p.size/2 && (next == nil || s.precedes(next.share)) {
			next = first
		}
	}
	return next
}

// precedes breaks a tie for the newcomer: in a queue of thousands, the oldest
// are the likeliest to have stalled or gone.
func (s *share) precedes(other *share) bool {
	return s.wanted < other.wanted || s.wanted == other.wanted && s.arrival > other.arrival
}

func (p *memoryPool) dequeue(l *lease) {
	l.share.waiting.Remove(l.place)
	l.place = nil
	if l.share.waiting.Len() == 0 {
		delete(p.queued, l.share)
	}
}

func (p *memoryPool) cutStalled() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queued) == 0 {
		p.patrol = nil
		return
	}
	// An address that only waits for its own half has no claim on anyone else's.
	crowded := p.nextInTurn() != nil
	for l, since := range p.paused {
		if time.Since(since) >= pressedTimeout && (crowded || l.share.waiting.Len() > 0) {
			l.cut = true
			l.interrupt()
			delete(p.paused, l)
		}
	}
	p.patrol.Reset(pressedTimeout / 4)
}

func (p *memoryPool) inUse() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// awaitClient notes that the holder waits for its client from now on, and
// reports false if it has been cut off. Call it after setting a deadline, which
// could otherwise undo the interruption.
func (l *lease) awaitClient() bool {
	if l == nil {
		return true
	}
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.pool.paused[l] = time.Now()
	return !l.cut
}

// resume notes that any delay is now the relay's own.
func (l *lease) resume() {
	if l == nil {
		return
	}
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	delete(l.pool.paused, l)
}

func (l *lease) release() {
	if l == nil {
		return
	}
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.place != nil {
		p.dequeue(l)
	} else {
		p.used -= l.size
		l.share.held -= l.size
	}
	if l.share.wanted -= l.size; l.share.wanted == 0 {
		delete(p.shares, l.share.address)
	}
	delete(p.paused, l)
	p.grant()
}
