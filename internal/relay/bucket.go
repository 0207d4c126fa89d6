package relay

import (
	"hash/maphash"
	"sync"
	"time"
)

// A Rate is a token bucket's size and the time in which it regains a token.
// The zero Rate is no limit.
type Rate struct {
	Burst int
	Every time.Duration
}

// Per allows n at once, and n more in each period.
func Per(n int, period time.Duration) Rate {
	return Rate{Burst: n, Every: period / time.Duration(max(n, 1))}
}

// PerSecond allows n a second, and two seconds' worth at once.
func PerSecond(n int) Rate { return Per(2*n, 2*time.Second) }

// A bucket is kept as the moment at which it will be full again. One that is
// full needs no entry, so a million quiet mailboxes cost nothing.
type bucket time.Duration

// wait returns how long it is until b holds a token.
func (b bucket) wait(r Rate, now time.Duration) time.Duration {
	return max(time.Duration(b)-now-time.Duration(r.Burst-1)*r.Every, 0)
}

// take removes a token, or returns how long it is until there is one.
func (b *bucket) take(r Rate, now time.Duration) time.Duration {
	wait := b.wait(r, now)
	if wait == 0 {
		*b = bucket(max(time.Duration(*b), now) + r.Every)
	}
	return wait
}

const (
	minBuckets = 1 << 10
	maxBuckets = 1 << 18
)

// buckets is a table of bounded size, keyed by a hash of what each bucket is for.
type buckets struct {
	seed  maphash.Seed
	epoch time.Time

	mu      sync.Mutex
	entries map[uint64]bucket
	tidyAt  int
}

func newBuckets() *buckets {
	return &buckets{seed: maphash.MakeSeed(), epoch: time.Now(), entries: map[uint64]bucket{}, tidyAt: minBuckets}
}

func (t *buckets) wait(id uint64, r Rate) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.entries[id].wait(r, time.Since(t.epoch))
}

func (t *buckets) take(id uint64, r Rate) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Since(t.epoch)
	if len(t.entries) >= t.tidyAt {
		t.tidy(now)
	}
	b := t.entries[id]
	wait := b.take(r, now)
	t.entries[id] = b
	return wait
}

// refund undoes a take.
func (t *buckets) refund(id uint64, r Rate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if b, ok := t.entries[id]; ok {
		t.entries[id] = b - bucket(r.Every)
	}
}

// tidy drops the full buckets. If too many remain it forgives some at random,
// since to refuse newcomers would let a flood shut everyone out.
func (t *buckets) tidy(now time.Duration) {
	kept := make(map[uint64]bucket)
	for id, b := range t.entries {
		if time.Duration(b) > now && len(kept) < maxBuckets/2 {
			kept[id] = b
		}
	}
	t.entries, t.tidyAt = kept, max(2*len(kept), minBuckets)
}
