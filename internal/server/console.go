package server

import (
	"context"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/postern-relay/postern/internal/config"
	"github.com/postern-relay/postern/internal/console"
)

func newConsole(n *node) (part, error) {
	c := console.New(console.Options{
		URL:      n.url,
		Mailroom: n.mailroom,
		Queue:    n.queue,
		Relay:    n.store.Mailboxes(),
		Sessions: n.store.Sessions(),
		Counters: n.metrics.counters,
		Nodes:    n.store.Activity(),
		Log:      n.log,
	})
	c.SetApps(consoleApps(n.settings.Apps))
	return part{
		handler: c,
		run: func(ctx context.Context) error {
			c.Run(ctx)
			return nil
		},
		reload: func(next *config.Settings) (func(), error) {
			return func() { c.SetApps(consoleApps(next.Apps)) }, nil
		},
	}, nil
}

func consoleApps(configured []config.App) (apps []console.App) {
	for _, app := range configured {
		apps = append(apps, console.App{ID: uuid.MustParse(app.ID), Name: app.Name, Mailboxes: app.Relay.Mailboxes, RelayStorage: app.Relay.Storage})
	}
	return apps
}

// A registry holds all metrics, and the counters among them once more. The
// console reads those every few seconds, and some gauges ask the database.
type registry struct {
	*prometheus.Registry
	counters *prometheus.Registry
}

func newRegistry() registry { return registry{prometheus.NewRegistry(), prometheus.NewRegistry()} }

func (r registry) MustRegister(collectors ...prometheus.Collector) {
	r.Registry.MustRegister(collectors...)
	for _, collector := range collectors {
		if counter, ok := collector.(*prometheus.CounterVec); ok {
			r.counters.MustRegister(counter)
		}
	}
}
