// Package wakeup lets a background loop sleep until there is work, its time is
// up, or its context ends.
package wakeup

import (
	"context"
	"time"
)

// A Signal wakes one waiter, and is remembered once if there is none.
type Signal chan struct{}

// NewSignal returns a Signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Await waits for wake, for at most d. It reports false if ctx has ended.
func Await(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-wake:
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep waits for d. It reports false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool { return Await(ctx, d, nil) }
