// Package relay serves Relay Protocol v1: mailboxes in which two devices leave
// sealed envelopes for each other. It holds no key that opens an envelope, and
// of a mailbox's token it keeps only the digest.
//
// The rules of a mailbox are the methods of [Mailbox], which a [Store] applies
// inside its transactions. The rest of the package is what one node adds to
// them: HTTP, WebSockets, rate buckets and a bound on memory.
package relay

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/postern-relay/postern/internal/clientip"
	"github.com/postern-relay/postern/internal/push"
)

// Options are the settings that last as long as a [Relay].
type Options struct {
	Store Store
	// Memory bounds the bytes of envelopes on their way in or out.
	Memory  int
	Clients clientip.Resolver
	Push    push.Sender
	ICE     ICE
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// A Relay is an [net/http.Handler] for every path: those outside the protocol get its JSON 404.
type Relay struct {
	store   Store
	clients clientip.Resolver
	ice     ICE
	log     *slog.Logger
	metrics *metrics
	apps    atomic.Pointer[map[string]*App] // by id, as spelt in a path

	memory  *memoryPool
	uploads *tally
	// Two tables, so that a flood of mailboxes cannot push out its address's bucket.
	mailboxRates, addressRates *buckets

	hub   *hub
	waker *waker

	// An outage fails every request; one line a second says as much.
	complaints rate.Sometimes
}

// New returns a relay without apps. It needs [Relay.Run] to be running.
func New(o Options) *Relay {
	r := &Relay{
		store:        o.Store,
		clients:      o.Clients,
		ice:          o.ICE,
		log:          o.Log,
		memory:       newMemoryPool(o.Memory),
		uploads:      newTally(),
		mailboxRates: newBuckets(),
		addressRates: newBuckets(),
		hub:          newHub(o.Store),
		complaints:   rate.Sometimes{Interval: time.Second},
	}
	r.waker = newWaker(r, o.Push)
	r.metrics = newMetrics(o.Metrics, r.memory)
	r.SetApps(nil)
	return r
}

// SetApps replaces the apps. Sockets that the new settings would refuse are
// closed. A removed app's mailboxes stay in the store until they expire.
func (r *Relay) SetApps(apps []App) {
	byID := make(map[string]*App, len(apps))
	for _, app := range apps {
		if app.Unthrottled {
			app.AddressBytes, app.AddressUploads = 0, 0
		}
		byID[app.ID.String()] = &app
	}
	r.apps.Store(&byID)
	for _, s := range r.hub.all() {
		if app := byID[s.key.App().String()]; app == nil || s.channel.isSignal() && !app.Signal {
			s.close(closeGoingAway)
		}
	}
}

// Run does the relay's background work until ctx ends. It then closes every
// socket, and returns when they are gone.
func (r *Relay) Run(ctx context.Context) {
	var work sync.WaitGroup
	work.Go(func() { r.hub.run(ctx) })
	work.Go(func() { r.waker.run(ctx) })
	work.Go(func() { r.sweep(ctx) })
	work.Wait()
}

func (r *Relay) complain(message string, err error) {
	r.complaints.Do(func() { r.log.Error(message, "error", err) })
}
