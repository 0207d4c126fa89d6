package link_test

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/relay"
	"github.com/postern-relay/postern/internal/relay/relaytest"
	"github.com/postern-relay/postern/internal/store"
	"github.com/postern-relay/postern/link"
)

// startRelay returns the app URL of a relay on loopback, and an empty directory.
func startRelay() (appURL, dir string, cleanUp func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	st, err := store.Open(context.Background(), db.Options{Dir: dir})
	check(err)
	r := relay.New(relay.Options{Store: st.Mailboxes(), Memory: 64 << 20, Log: slog.Default(), Metrics: prometheus.NewRegistry()})
	r.SetApps([]relay.App{relaytest.App(), relay.PairingApp()})
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	server := httptest.NewServer(r)
	return server.URL + "/v1/" + relaytest.AppID, dir, func() {
		server.Close()
		stop()
		running.Wait()
		check(st.Close())
		check(os.RemoveAll(dir))
	}
}

func pairedLinks() (first, second *link.Link, cleanUp func()) {
	appURL, dir, stop := startRelay()
	a, err := link.Open(filepath.Join(dir, "a"), link.Options{})
	check(err)
	b, err := link.Open(filepath.Join(dir, "b"), link.Options{})
	check(err)

	joined := make(chan *link.Link)
	first, err = a.Pair(context.Background(), "b", appURL, func(i link.Invitation) {
		go func() {
			l, err := b.Join(context.Background(), "a", i.Relay, i.Code)
			check(err)
			joined <- l
		}()
	})
	check(err)
	return first, <-joined, func() {
		check(a.Close())
		check(b.Close())
		stop()
	}
}
