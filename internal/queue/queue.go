// Package queue takes accepted mail along its routes.
//
// The store holds a [Record] for each message and route; nothing waits in
// memory. Each route has a lane of its own workers, which go through four steps:
//
//  1. Claim due records under a lease, and record that an attempt has begun.
//  2. Hand each to the route's [Target], renewing the lease meanwhile.
//  3. For SMTP, commit a marker just before the step that cannot be undone.
//  4. Commit the results, the next due time and any events together.
//
// Steps 3 and 4 name the lease's fence, so a worker that has been replaced can
// write nothing. Whoever claims an expired lease records the marker as that
// attempt's result. So a message is never sent twice without an attempt whose
// outcome is "unknown".
package queue

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// leaseTerm is how long a node that has died keeps its deliveries.
	leaseTerm = 30 * time.Second

	// At a stop, attempts get stopGrace to end by themselves, and then
	// recordGrace to have their results committed.
	stopGrace   = 5 * time.Second
	recordGrace = 2 * time.Second
)

// A Queue runs the lanes of one node.
type Queue struct {
	store    Store
	messages Messages
	log      *slog.Logger
	metrics  *metrics

	// attempts bounds the targets' work, and records the commits that follow.
	attempts, records       context.Context
	endAttempts, endRecords context.CancelFunc
	running                 sync.WaitGroup // lanes, also those replaced by a reload

	mu       sync.RWMutex
	lanes    map[Lane]*lane
	claiming context.Context // Run's, and nil before and after it
}

// New returns a queue without routes, whose metrics are in the registry.
func New(store Store, messages Messages, registry prometheus.Registerer, log *slog.Logger) *Queue {
	q := &Queue{store: store, messages: messages, log: log}
	q.attempts, q.endAttempts = context.WithCancel(context.Background())
	q.records, q.endRecords = context.WithCancel(context.Background())
	q.metrics = newMetrics(q, registry)
	return q
}

// SetRoutes replaces all routes. Attempts in flight end under their old
// settings. The deliveries of a route that is gone wait until it returns.
func (q *Queue) SetRoutes(routes []Route) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, old := range q.lanes {
		old.stopClaiming()
	}
	q.lanes = make(map[Lane]*lane, len(routes))
	for _, route := range routes {
		l := newLane(q, route)
		q.lanes[route.Lane] = l
		if q.claiming != nil {
			q.start(l)
		}
	}
}

// start runs a lane. The caller holds mu.
func (q *Queue) start(l *lane) {
	ctx, cancel := context.WithCancel(q.claiming)
	l.stopClaiming = cancel
	q.running.Go(func() { l.run(ctx) })
}

// Run delivers until ctx ends, and then returns within seven seconds.
func (q *Queue) Run(ctx context.Context) {
	defer q.store.Watch(q.wake, q.wakeAll)()
	for _, route := range q.routes() {
		if err := q.store.Recover(ctx, route.Lane, leaseTerm); err != nil && ctx.Err() == nil {
			q.log.Warn("interrupted deliveries will wait for their leases to end", "app", route.AppName, "route", route.Route, "err", err)
		}
	}
	q.mu.Lock()
	q.claiming = ctx
	for _, l := range q.lanes {
		q.start(l)
	}
	q.mu.Unlock()

	<-ctx.Done()
	q.mu.Lock()
	q.claiming = nil
	q.mu.Unlock()
	defer q.endAttempts()
	defer q.endRecords()
	defer time.AfterFunc(stopGrace, q.endAttempts).Stop()
	defer time.AfterFunc(stopGrace+recordGrace, q.endRecords).Stop()
	q.running.Wait()
}

func (q *Queue) routes() []Route {
	q.mu.RLock()
	defer q.mu.RUnlock()
	routes := make([]Route, 0, len(q.lanes))
	for _, l := range q.lanes {
		routes = append(routes, l.Route)
	}
	return routes
}

func (q *Queue) wake(name Lane) {
	q.mu.RLock()
	defer q.mu.RUnlock()
	if l, ok := q.lanes[name]; ok {
		l.work.Raise()
	}
}

func (q *Queue) wakeAll() {
	q.mu.RLock()
	defer q.mu.RUnlock()
	for _, l := range q.lanes {
		l.work.Raise()
	}
}
