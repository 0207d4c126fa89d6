package relay

import (
	"context"
	"time"

	"github.com/postern-relay/postern/internal/wakeup"
)

// The sweep shares its commits with requests, so it goes as slowly as it may:
// expired data has a minute to leave the files, and the store needs part of that.
const (
	sweepSeconds = 40  // in which any backlog is cleared
	minSweepPace = 400 // mailboxes a second
	minSweepStep = 8   // mailboxes at once
	maxSweepStep = 256
)

// sweep frees what expired mailboxes hold. Requests do not depend on it: each
// compares the deadline for itself.
func (r *Relay) sweep(ctx context.Context) {
	pace := minSweepPace
	for pause := time.Second; wakeup.Sleep(ctx, pause); {
		due, err := r.store.Due(ctx)
		if err == nil {
			pace = max(pace, due/sweepSeconds)
			err = r.sweepEvenly(ctx, min(due, pace), pace)
		}
		if err != nil && ctx.Err() == nil {
			r.complain("cannot remove expired mailboxes", err)
		}
		if pause = 0; err != nil || due <= pace {
			pause, pace = time.Second, minSweepPace
		}
	}
}

// sweepEvenly takes larger steps only when small ones have fallen behind the pace.
func (r *Relay) sweepEvenly(ctx context.Context, count, pace int) error {
	began, each := time.Now(), time.Second/time.Duration(pace)
	for done := 0; done < count && wakeup.Sleep(ctx, time.Duration(done)*each-time.Since(began)); {
		step := min(max(int(time.Since(began)/each)-done, minSweepStep), maxSweepStep)
		if err := r.store.Sweep(ctx, step); err != nil {
			return err
		}
		done += step
	}
	return nil
}
