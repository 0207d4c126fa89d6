package relay

import (
	"context"
	"time"
)

const (
	sweepInterval = time.Second
	sweepPause    = 10 * time.Millisecond // between the steps of one sweep
)

// sweepStep returns how many mailboxes to remove at once. A step shares its
// commit with requests, so it starts too small for them to notice. It grows as
// the sweep falls behind, because expired data must be gone within a minute.
func sweepStep(late time.Duration) int { return 4 << min(late/(6*time.Second), 6) }

// sweep frees what expired mailboxes hold. Requests do not depend on it: each
// compares the deadline for itself.
func (r *Relay) sweep(ctx context.Context) {
	var late time.Duration
	for pause := sweepInterval; sleep(ctx, pause); {
		var more bool
		var err error
		late, more, err = r.store.Sweep(ctx, sweepStep(late))
		if err != nil && ctx.Err() == nil {
			r.complain("cannot remove expired mailboxes", err)
		}
		if pause = sweepInterval; more && err == nil {
			pause = sweepPause
		}
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
