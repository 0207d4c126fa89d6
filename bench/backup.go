package main

import (
	"fmt"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// storeMail submits count messages of 10 KiB.
func (s *server) storeMail(count int64) error {
	var sent atomic.Int64
	var group errgroup.Group
	dial := s.httpSubmitters(10<<10, minimal)
	for number := range mailConnections {
		group.Go(func() error {
			c, err := dial(number)
			if err != nil {
				return err
			}
			defer c.Close()
			for err == nil && sent.Add(1) <= count {
				err = c.step()
			}
			return err
		})
	}
	return group.Wait()
}

// largeStore shows how the jobs that read or write a whole store grow with it.
func (b *bench) largeStore() error {
	b.table.heads = []string{"Messages of 10 KiB", "Data directory", "Stop and start", "`backup`", "`restore`"}
	for _, count := range []int64{10_000, 100_000} {
		_, err := b.onPostern(setup{}, func(s *server) (float64, error) { return 0, b.timeWholeStore(s, count) })()
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) timeWholeStore(s *server, count int64) error {
	if err := s.storeMail(count); err != nil {
		return err
	}
	file := filepath.Join(s.dir, "backup")
	command := func(args ...string) func() error {
		return func() error {
			_, err := b.command(s, args...)
			return err
		}
	}
	var times []string
	for _, job := range []func() error{s.restart, command("backup", file), command("restore", file, "--data", filepath.Join(s.dir, "restored"))} {
		took, err := timed(job)()
		if err != nil {
			return err
		}
		times = append(times, figure(took.Seconds())+" s")
	}
	b.table.add(append([]string{figure(float64(count)), fmt.Sprint(diskUse(filepath.Join(s.dir, "data"))/1e6, " MB")}, times...)...)
	return nil
}
