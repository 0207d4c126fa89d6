// Package relaytest runs the real relay, on a real store, for tests.
package relaytest

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/postern-relay/postern/internal/relay"
	"github.com/postern-relay/postern/internal/store/storetest"
	"github.com/postern-relay/postern/internal/wire"
)

// AppID is the id of [App].
const AppID = "019a0d4e-6b1c-7f3a-9c2d-5e8f7a6b4c3d"

// App returns an app with the protocol's limits and no rate limits.
func App() relay.App {
	return relay.App{
		ID:   uuid.MustParse(AppID),
		Name: "test",
		Limits: relay.Limits{
			Envelopes: 64, MailboxBytes: 32 << 20, Idle: 30 * 24 * time.Hour, Mailboxes: 1 << 30, Storage: 1 << 40,
		},
		MessageBytes: wire.MaxPlaintext,
	}
}

// A Relay is an [net/http.Handler] that runs until the test ends.
type Relay struct {
	*relay.Relay
	// Stop closes the sockets and ends the background work early.
	Stop func()
}

// New starts a relay without a listener, so it works under testing/synctest.
// It serves the given apps, or else [App] and the pairing app. What options
// leaves out is filled in; the store is then an empty one on SQLite.
func New(t testing.TB, options relay.Options, apps ...relay.App) *Relay {
	t.Helper()
	if options.Store == nil {
		options.Store = storetest.Open(t).Mailboxes()
	}
	if options.Memory == 0 {
		options.Memory = 64 << 20
	}
	if options.Log == nil {
		options.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	if options.Metrics == nil {
		options.Metrics = prometheus.NewRegistry()
	}
	if len(apps) == 0 {
		apps = []relay.App{App(), relay.PairingApp()}
	}
	r := relay.New(options)
	r.SetApps(apps)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	stop := func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return &Relay{Relay: r, Stop: stop}
}

// A Server is a [Relay] that listens on loopback.
type Server struct {
	*Relay
	URL    string // http://127.0.0.1:<port>
	AppURL string // that of the app with [AppID]
}

// Serve is [New] with a listener and a store of its own.
func Serve(t testing.TB, apps ...relay.App) *Server {
	t.Helper()
	return New(t, relay.Options{}, apps...).Listen(t)
}

// Listen serves r on loopback until the test ends.
func (r *Relay) Listen(t testing.TB) *Server {
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	return &Server{Relay: r, URL: server.URL, AppURL: server.URL + "/v1/" + AppID}
}
