package relay

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"net/netip"
	"sync"
	"time"

	"github.com/google/uuid"
)

// A purpose tells apart the buckets of one mailbox or one address.
type purpose uint8

const (
	writeBucket purpose = iota
	readBucket
	registerBucket
	iceBucket
	claimBucket
	missBucket
	pushBucket
	signalBucket
)

// The protocol's rates for the extensions.
var (
	registerRate = Rate{Burst: 10, Every: time.Minute}
	iceRate      = Rate{Burst: 6, Every: 30 * time.Second}
	pushRate     = Rate{Burst: 20, Every: 2 * time.Second}
	signalRate   = Rate{Burst: 400, Every: time.Second / 50}
)

func bucketID[T comparable](t *buckets, owner T, p purpose) uint64 {
	return maphash.Comparable(t.seed, owner) + uint64(p)
}

func (a *App) throttles(r Rate) bool { return !a.Unthrottled && r != Rate{} }

func throttle[T comparable](t *buckets, app *App, owner T, p purpose, r Rate) error {
	if !app.throttles(r) {
		return nil
	}
	if wait := t.take(bucketID(t, owner, p), r); wait > 0 {
		return rateLimited(wait)
	}
	return nil
}

// spend takes a token from a bucket of the mailbox. Buckets go by the token's
// digest too, so someone who knows only a mailbox's name cannot empty them.
func (q *request) spend(p purpose, r Rate) error {
	return throttle(q.mailboxRates, q.app, q.access, p, r)
}

// spendAddress takes a token from a bucket of the client's address.
func (q *request) spendAddress(p purpose, r Rate) error {
	return throttle(q.addressRates, q.app, q.origin(), p, r)
}

// countingMisses turns away an address that has guessed at too many mailboxes.
// Any refusal may tell that a name is free, so all count. The token is taken
// beforehand, or else guesses made side by side would share one.
func (q *request) countingMisses(handle handler) error {
	if err := q.spendAddress(missBucket, q.app.AddressMisses); err != nil {
		return err
	}
	err := handle(q)
	if err == nil {
		q.addressRates.refund(bucketID(q.addressRates, q.origin(), missBucket), q.app.AddressMisses)
	}
	return err
}

// An origin is an address as one app sees it.
type origin struct {
	app     uuid.UUID
	address [16]byte
}

func (q *request) origin() origin { return origin{q.app.ID, q.client.As16()} }

// senderOf returns what is stored beside an envelope in place of its address.
// Twenty bits seldom join two heavy senders, and leave some 4,000 IPv4
// addresses that each value could stand for.
func senderOf(address netip.Addr) int64 {
	raw := address.As16()
	sum := sha256.Sum256(raw[:])
	return int64(binary.BigEndian.Uint32(sum[:]) >> 12)
}

// A tally counts each origin's uploads in flight.
type tally struct {
	mu     sync.Mutex
	counts map[origin]int
}

func newTally() *tally { return &tally{counts: map[origin]int{}} }

// enter counts one more, unless that would pass a limit above 0.
func (t *tally) enter(o origin, limit int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if limit > 0 && t.counts[o] >= limit {
		return false
	}
	t.counts[o]++
	return true
}

func (t *tally) leave(o origin) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts[o]--; t.counts[o] == 0 {
		delete(t.counts, o)
	}
}
