package main

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A client is one connection's worth of load.
type client interface {
	io.Closer
	step() error // one unit of the work that is counted
}

type dialer func(number int) (client, error)

// driveFor has n clients step, each as soon as its last step is answered. It
// counts the steps in done, and returns how long they took.
func (b *bench) driveFor(length time.Duration, n int, dial dialer, done *atomic.Int64) (time.Duration, error) {
	clients := make([]client, n)
	for number := range clients {
		c, err := dial(number)
		if err != nil {
			return 0, err
		}
		defer c.Close()
		clients[number] = c
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(b.ctx, length)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range clients {
		group.Go(func() error {
			for ctx.Err() == nil {
				if err := c.step(); err != nil {
					return err
				}
				done.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return time.Since(start), errors.Join(err, b.ctx.Err())
}

// rate returns the steps a second that n clients make in one turn.
func (b *bench) rate(n int, dial dialer) (float64, error) {
	var done atomic.Int64
	took, err := b.driveFor(b.turn, n, dial, &done)
	return float64(done.Load()) / took.Seconds(), err
}

// latency returns the median, in milliseconds, of what once times in one turn.
func (b *bench) latency(once func() (time.Duration, error)) (float64, error) {
	var times []float64
	for end := time.Now().Add(b.turn); time.Now().Before(end); {
		took, err := once()
		if err = errors.Join(err, b.ctx.Err()); err != nil {
			return 0, err
		}
		times = append(times, took.Seconds()*1000)
	}
	return median(times), nil
}

func timed(step func() error) func() (time.Duration, error) {
	return func() (time.Duration, error) {
		start := time.Now()
		err := step()
		return time.Since(start), err
	}
}
