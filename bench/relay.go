package main

import (
	"errors"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func sizeName(size int) string { return strings.Replace(humanize.IBytes(uint64(size)), ".0 ", " ", 1) }

func (b *bench) putRate(with setup, size int) func() (reading, error) {
	return b.onPostern(with, func(s *server) (float64, error) {
		if err := claim(s.address, relayConnections); err != nil {
			return 0, err
		}
		return b.rate(relayConnections, relayClients(s.address, size, 0, relayConnections, relayConnections))
	})
}

func (b *bench) relay() error {
	for _, work := range []struct {
		size       int
		nats, disk float64 // targets
	}{{1 << 10, 2, 0}, {64 << 10, 1.5, 0}, {1 << 20, 2, 0.8}} {
		size := work.size
		err := b.compare("Puts of "+sizeName(size), perSecond, b.putRate(setup{}, size),
			contender{"NATS JetStream", work.nats, b.natsRate(size)},
			contender{"Redis Streams", 0, b.redisRate(size)},
			contender{"A handler that does nothing", 0, b.noOpRate(size)},
			contender{"The disk: append, sync, repeat", work.disk, b.diskRate(size)},
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) manyMailboxes() error {
	var turns []func() (reading, error)
	for _, count := range []int{1_000_000, 1_000} {
		s, err := b.startPostern(setup{})
		if err != nil {
			return err
		}
		defer s.stop()
		if err := claim(s.address, count); err != nil {
			return err
		}
		turns = append(turns, func() (reading, error) {
			rate, err := b.rate(relayConnections, relayClients(s.address, 1<<10, 0, count, relayConnections))
			return reading{rate, s.memory("VmHWM")}, err
		})
	}
	return b.compare("Puts of 1 KiB over a million mailboxes", perSecond, turns[0], contender{"A thousand mailboxes", 0.6, turns[1]})
}

func (b *bench) loneClient() error {
	const floor = "A no-op request, an append and a sync"
	put := b.onPostern(setup{}, func(s *server) (float64, error) {
		if err := claim(s.address, 1); err != nil {
			return 0, err
		}
		return b.timePuts(s.address, func() error { return nil })
	})
	submit := b.onPostern(setup{}, func(s *server) (float64, error) {
		c, err := s.httpSubmitters(10<<10, minimal)(0)
		if err != nil {
			return 0, err
		}
		defer c.Close()
		return b.latency(timed(c.step))
	})
	return errors.Join(
		b.compare("One put of 1 KiB at a time", milliseconds, put, contender{floor, 2, b.floorLatency(1 << 10)}),
		b.compare("One 10 KiB mail at a time", milliseconds, submit, contender{floor, 2, b.floorLatency(10 << 10)}),
	)
}

// timePuts times each put in mailbox 0, and what follows it.
func (b *bench) timePuts(address string, after func() error) (float64, error) {
	c, err := relayClients(address, 1<<10, 0, 1, 1)(0)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	relay := c.(*relayClient)
	put := timed(func() error {
		if err := relay.put(); err != nil {
			return err
		}
		return after()
	})
	return b.latency(func() (time.Duration, error) {
		took, err := put()
		return took, errors.Join(err, relay.drain())
	})
}

func (b *bench) idleWatchers() error {
	const watchers = 10_000
	r, err := b.onPostern(setup{}, func(s *server) (float64, error) {
		if err := claim(s.address, watchers); err != nil {
			return 0, err
		}
		// A restart, so that memory left over from the claims hides nothing.
		if err := s.restart(); err != nil {
			return 0, err
		}
		before := s.memory("VmRSS")
		for n := range watchers {
			conn, err := mailboxNumber(n).watch(s.address)
			if err != nil {
				return 0, err
			}
			defer conn.Close()
		}
		time.Sleep(b.turn)
		return float64(s.memory("VmRSS")-before) / watchers / 1024, nil
	})()
	b.limit("Resident memory for each of 10,000 idle watchers", r.value, 12, " KiB")
	return err
}
