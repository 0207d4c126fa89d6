package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// expiry measures what a sweep does to an app that runs at a fifth of the peak rate.
func (b *bench) expiry() error {
	const (
		lifetime = 20 * time.Second
		claimed  = 100_000
	)
	peak, err := b.putRate(setup{}, 1<<10)()
	if err != nil {
		return err
	}
	// The same mailboxes are claimed either way, but expire only under the short idle time.
	turn := func(idle time.Duration) func() (reading, error) {
		return b.onPostern(setup{app: fmt.Sprintf("relay.idle = %q", idle)}, func(s *server) (float64, error) {
			began := time.Now()
			if err := claimFrom(s.address, relayConnections, claimed); err != nil {
				return 0, err
			}
			time.Sleep(time.Until(began.Add(lifetime)))
			if err := claim(s.address, relayConnections); err != nil {
				return 0, err
			}
			return b.slowPuts(s.address, peak.value/5, time.Minute) // as long as a sweep may take
		})
	}
	return b.compare("p99 of puts at a fifth of the peak, as 100,000 mailboxes expire", milliseconds, turn(lifetime),
		contender{"With none expiring", 2, turn(time.Hour)})
}

// slowPuts returns the 99th percentile, in milliseconds, of puts at a steady rate.
func (b *bench) slowPuts(address string, rate float64, length time.Duration) (float64, error) {
	var mu sync.Mutex
	var times []float64
	var group errgroup.Group
	dial, end := relayClients(address, 1<<10, 0, relayConnections, relayConnections), time.Now().Add(length)
	interval := time.Duration(relayConnections / rate * float64(time.Second))
	for number := range relayConnections {
		group.Go(func() error {
			c, err := dial(number)
			if err != nil {
				return err
			}
			defer c.Close()
			relay := c.(*relayClient)
			due := time.Now().Add(interval * time.Duration(number) / relayConnections)
			for ; err == nil && due.Before(end); due = due.Add(interval) {
				time.Sleep(time.Until(due))
				err = relay.put()
				took := time.Since(due) // so that a stall counts against every put that it delays
				mu.Lock()
				times = append(times, took.Seconds()*1000)
				mu.Unlock()
				err = errors.Join(err, relay.drain(), b.ctx.Err())
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	slices.Sort(times)
	return times[len(times)*99/100], nil
}
