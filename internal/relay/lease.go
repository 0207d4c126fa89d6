package relay

import (
	"container/list"
	"context"
	"time"
)

// A lease is one request's part of a [memoryPool]. A nil lease is one too small to count.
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

func (l *lease) ready() bool {
	if l == nil {
		return true
	}
	select {
	case <-l.granted:
		return true
	default:
		return false
	}
}

// wait returns once the memory is granted, and gives up after stallTimeout.
func (l *lease) wait(ctx context.Context) error {
	if l.ready() {
		return nil
	}
	select {
	case <-l.granted:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(stallTimeout):
		return errUnavailable
	}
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
	if l.share.requests--; l.share.requests == 0 {
		delete(p.shares, l.share.address)
	}
	delete(p.paused, l)
	p.grant()
}
