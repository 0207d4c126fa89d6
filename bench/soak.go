package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// inTenths runs a long suite in ten parts, with a row for each.
func (b *bench) inTenths(usual time.Duration, part func(time.Duration) ([]string, error)) error {
	length := cmp.Or(b.length, usual) / 10
	for i := range 10 {
		cells, err := part(length)
		if err != nil {
			return err
		}
		b.table.add(append([]string{figure(float64(i+1) * length.Minutes())}, cells...)...)
		log.Print(b.table.rows[i])
	}
	return nil
}

// paced slows a client to one step in each interval.
type paced struct {
	client
	ticker *time.Ticker
}

func (p paced) step() error {
	<-p.ticker.C
	return p.client.step()
}

func every(interval time.Duration, dial dialer) dialer {
	return func(number int) (client, error) {
		c, err := dial(number)
		time.Sleep(rand.N(min(interval, 20*time.Millisecond))) // so that the clients do not step together
		return paced{c, time.NewTicker(interval)}, err
	}
}

// visitor opens a watch and drops it, as a phone does.
type visitor struct{ address string }

func (v visitor) Close() error { return nil }

func (v visitor) step() error {
	conn, err := mailboxNumber(0).watch(v.address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// soak keeps a steady mix of everything going, so that any growth is a leak.
func (b *bench) soak() error {
	out, err := startSink()
	if err != nil {
		return err
	}
	defer out.Close()
	s, err := b.startPostern(setup{app: smtpRoute(out) + `mail.keep = "30s"`})
	if err != nil {
		return err
	}
	defer s.stop()
	if err := claim(s.address, 300); err != nil {
		return err
	}
	const clients = 4
	loads := []dialer{
		every(20*time.Millisecond, relayClients(s.address, 1<<10, 0, 100, clients)),
		every(200*time.Millisecond, relayClients(s.address, 64<<10, 100, 100, clients)),
		every(2*time.Second, relayClients(s.address, 1<<20, 200, 8, clients)),
		every(400*time.Millisecond, s.httpSubmitters(10<<10, full)),
		every(4*time.Second, s.httpSubmitters(1<<20, minimal)),
		every(400*time.Millisecond, smtpSubmitters(s.smtp, s.key, 10<<10)),
		every(400*time.Millisecond, func(int) (client, error) { return visitor{s.address}, nil }),
	}
	b.table.heads = []string{"Minute", "Requests so far", "Resident", "Descriptors", "Goroutines", "Data directory"}
	var done atomic.Int64
	return b.inTenths(30*time.Minute, func(length time.Duration) ([]string, error) {
		var group errgroup.Group
		for _, dial := range loads {
			group.Go(func() error {
				_, err := b.driveFor(length, clients, dial, &done)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		metric, err := s.metrics()
		return []string{
			figure(float64(done.Load())), fmt.Sprint(s.memory("VmRSS")/1e6, " MB"),
			metric("process_open_fds"), metric("go_goroutines"), fmt.Sprint(diskUse(filepath.Join(s.dir, "data"))/1e6, " MB"),
		}, err
	})
}

func (s *server) metrics() (func(name string) string, error) {
	var page []byte
	answer, err := http.Get("http://" + s.admin + "/metrics")
	if err == nil {
		page, err = io.ReadAll(answer.Body)
		err = errors.Join(err, answer.Body.Close())
	}
	return func(name string) string {
		_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}, err
}

// diskUse counts blocks, as body files have holes.
func diskUse(dir string) (bytes int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // files come and go
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return bytes
}
