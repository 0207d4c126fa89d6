package relay

import (
	"container/list"
	"maps"
	"net/netip"
	"slices"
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
// most half of the pool, the address with the fewest requests goes first, and
// holders that have stopped moving are cut off when their memory is wanted.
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
	address      netip.Addr
	arrival      uint64
	requests     int
	held, wanted int       // bytes granted, and bytes waited for
	waiting      list.List // of *lease, oldest first
}

func newMemoryPool(size int) *memoryPool {
	return &memoryPool{
		size:   size,
		shares: map[netip.Addr]*share{},
		queued: map[*share]struct{}{},
		paused: map[*lease]time.Time{},
	}
}

func (p *memoryPool) half() int { return p.size / 2 }

// request asks for size bytes. The lease must be released, granted or not.
func (p *memoryPool) request(address netip.Addr, size int, interrupt func()) *lease {
	if size <= freeMemory {
		return nil
	}
	l := &lease{pool: p, size: min(size, p.half()), interrupt: interrupt, granted: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.share = p.shares[address]; l.share == nil {
		p.arrived++
		l.share = &share{address: address, arrival: p.arrived}
		p.shares[address] = l.share
	}
	l.share.requests++
	l.share.wanted += l.size
	l.place = l.share.waiting.PushBack(l)
	p.queued[l.share] = struct{}{}
	p.grant()
	if l.place != nil && p.patrol == nil {
		p.patrol = time.AfterFunc(pressedTimeout/4, p.cutStalled)
	}
	return l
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
		if s.held+first.size <= p.half() && (next == nil || s.precedes(next.share)) {
			next = first
		}
	}
	return next
}

// precedes breaks a tie for the newcomer: in a queue of thousands, the oldest
// are the likeliest to have stalled or gone.
func (s *share) precedes(other *share) bool {
	return s.requests < other.requests || s.requests == other.requests && s.arrival > other.arrival
}

func (p *memoryPool) dequeue(l *lease) {
	l.share.waiting.Remove(l.place)
	l.share.wanted -= l.size
	l.place = nil
	if l.share.waiting.Len() == 0 {
		delete(p.queued, l.share)
	}
}

// cutStalled interrupts those who have paused longest, until the waiting would fit.
func (p *memoryPool) cutStalled() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queued) == 0 {
		p.patrol = nil
		return
	}
	// What an address wants beyond its half, it must find among its own requests.
	short, excess := p.used-p.size, map[*share]int{}
	for s := range p.queued {
		excess[s] = max(s.held+s.wanted-p.half(), 0)
		short += s.wanted - excess[s]
	}
	byAge := func(a, b *lease) int { return p.paused[a].Compare(p.paused[b]) }
	for _, l := range slices.SortedFunc(maps.Keys(p.paused), byAge) {
		switch {
		case time.Since(p.paused[l]) < pressedTimeout:
			continue
		case excess[l.share] > 0:
			excess[l.share] -= l.size
		case short <= 0:
			continue
		}
		short -= l.size
		l.cut = true
		l.interrupt()
		delete(p.paused, l)
	}
	p.patrol.Reset(pressedTimeout / 4)
}

func (p *memoryPool) inUse() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}
