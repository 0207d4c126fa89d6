package main

import (
	"errors"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// neighbours measures what other work does to an app at a fifth of the peak rate.
func (b *bench) neighbours() error {
	peak, err := b.putRate(setup{}, 1<<10)()
	if err != nil {
		return err
	}
	length := 3 * b.turn
	beside := func(work func(*server) error) func() (reading, error) {
		return b.onPostern(setup{}, func(s *server) (float64, error) {
			err := errors.Join(claim(s.address, relayConnections), claimFrom(s.address, otherAppMailboxes, relayConnections), s.storeMail(10_000))
			if err != nil {
				return 0, err
			}
			var neighbour errgroup.Group
			neighbour.Go(func() error { return work(s) })
			p99, err := b.slowPuts(s.address, peak.value/5, length)
			return p99, errors.Join(err, neighbour.Wait())
		})
	}
	otherApp := func(s *server) error {
		interval := time.Duration(relayConnections / (peak.value / 2) * float64(time.Second))
		dial := every(interval, relayClients(s.address, 1<<10, otherAppMailboxes, relayConnections, relayConnections))
		_, err := b.driveFor(length, relayConnections, dial, new(atomic.Int64))
		return err
	}
	backups := func(s *server) (err error) {
		for end := time.Now().Add(length); err == nil && time.Now().Before(end); {
			_, err = b.command(s, "backup", filepath.Join(s.dir, "backup"))
		}
		return err
	}
	alone := contender{"Alone", 2, beside(func(*server) error { return nil })}
	return errors.Join(
		b.compare("p99 of puts at a fifth of the peak, beside an app at half", milliseconds, beside(otherApp), alone),
		b.compare("p99 of puts at a fifth of the peak, during backups", milliseconds, beside(backups), alone),
	)
}
