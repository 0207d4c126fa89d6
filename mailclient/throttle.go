package mailclient

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	maxConcurrency = 32

	// calm is how long the concurrency stays down after a 429 or a 503.
	calm = 5 * time.Second
)

// A throttle decides how many submissions are under way. It starts with one,
// allows one more for each success, and halves the number when the server
// pushes back.
//
// A submission keeps its place while it waits to retry. Otherwise the next in
// line would meet the same refusal, and all would spend their attempts on it.
type throttle struct {
	mu        sync.Mutex
	changed   sync.Cond
	limit     int
	active    int
	displaced int // submissions that lost their place; they go before new ones
	calmUntil time.Time
}

func newThrottle() *throttle {
	t := &throttle{limit: 1}
	t.changed.L = &t.mu
	return t
}

// enter waits for a place. It needs no context: the holders have one.
func (t *throttle) enter() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.active+t.displaced >= t.limit {
		t.changed.Wait()
	}
	t.active++
}

func (t *throttle) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active--
	t.changed.Broadcast()
}

// pace returns attempt for a submission that has entered.
func (t *throttle) pace(attempt attemptFunc) attemptFunc {
	again := false
	return func(ctx context.Context, r *request) (*answer, error) {
		if again {
			t.giveWay()
		}
		again = true
		a, err := attempt(ctx, r)
		t.observe(err)
		return a, err
	}
}

// giveWay waits until the caller's place is within a limit that has fallen.
func (t *throttle) giveWay() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active--
	t.displaced++
	for t.active >= t.limit {
		t.changed.Wait()
	}
	t.displaced--
	t.active++
}

func (t *throttle) observe(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p, ok := errors.AsType[*Problem](err); ok && pushesBack(p) {
		t.limit = max(t.limit/2, 1)
		t.calmUntil = time.Now().Add(calm)
	} else if err == nil && t.limit < maxConcurrency && !time.Now().Before(t.calmUntil) {
		t.limit++
		t.changed.Broadcast()
	}
}
