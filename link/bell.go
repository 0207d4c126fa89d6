package link

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern-relay/postern/internal/relayclient"
	"github.com/postern-relay/postern/internal/wakeup"
	"github.com/postern-relay/postern/internal/wire"
)

// A watch is only a hint, so its listeners also look for themselves: seldom
// while it is open, and often where WebSockets are blocked.
const (
	pollWatched   = 30 * time.Second
	pollUnwatched = 2 * time.Second
)

// A bell wakes all who wait for something in one direction of a mailbox. They
// share a watch, which is open while any of them listens.
type bell struct {
	mailbox   *mailbox // nil if there is nothing to watch
	direction wire.Direction
	backoff   func(failures int) time.Duration

	rung     atomic.Pointer[chan struct{}]
	watching atomic.Bool

	mu        sync.Mutex
	listeners int
	stop      func()
}

func (l *Link) newBell(m *mailbox) *bell {
	b := &bell{mailbox: m, direction: l.in, backoff: l.home.backoff}
	b.rung.Store(new(make(chan struct{})))
	return b
}

// next returns a channel that the next ring closes.
func (b *bell) next() <-chan struct{} { return *b.rung.Load() }

func (b *bell) ring() { close(*b.rung.Swap(new(make(chan struct{})))) }

func (b *bell) pollInterval() time.Duration {
	if b.watching.Load() || b.mailbox == nil {
		return pollWatched
	}
	return pollUnwatched
}

// listen keeps the watch open until leave is called.
func (b *bell) listen() (leave func()) {
	if b.mailbox == nil {
		return func() {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.listeners++; b.listeners == 1 {
		b.stop = background(context.Background(), b.watch)
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.listeners--; b.listeners == 0 {
			b.stop()
		}
	}
}

func (b *bell) watch(ctx context.Context) {
	for failures := 1; ctx.Err() == nil; failures++ {
		began := time.Now()
		err := b.mailbox.Watch(ctx, b.direction, func() {
			b.watching.Store(true)
			b.ring()
		})
		if b.watching.Swap(false) && ctx.Err() == nil {
			b.ring()
		}
		if time.Since(began) > pollWatched {
			failures = 1
		}
		wakeup.Sleep(ctx, max(b.backoff(failures), relayclient.RetryAfter(err)))
	}
}

// background runs work until stop is called, which waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
