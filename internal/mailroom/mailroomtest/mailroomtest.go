// Package mailroomtest puts the mail side together, on a real store, for tests.
package mailroomtest

import (
	"cmp"
	"log/slog"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/bodypool"
	"github.com/postern-relay/postern/internal/intake"
	"github.com/postern-relay/postern/internal/mailroom"
	"github.com/postern-relay/postern/internal/queue"
	"github.com/postern-relay/postern/internal/store"
)

// A Room is a mailroom with its intake. Nothing delivers its mail.
type Room struct {
	*mailroom.Service
	Intake  *intake.Intake
	Metrics *prometheus.Registry

	t    testing.TB
	apps []intake.App
}

// New returns a room without apps. What options leaves out is as in a new server.
func New(t testing.TB, st *store.Store, options intake.Options) *Room {
	metrics, messages := prometheus.NewRegistry(), st.Messages()
	options.Budget = cmp.Or(options.Budget, 45*time.Second)
	options.Memory = cmp.Or(options.Memory, bodypool.New(256<<20))
	options.Metrics = metrics
	in := intake.New(messages, options)
	return &Room{t: t, Intake: in, Metrics: metrics, Service: &mailroom.Service{
		Store: messages, Apps: in, Keyring: apikey.New(st.Keys()), Memory: options.Memory,
		Queue: queue.New(st.Deliveries(), messages, metrics, slog.New(slog.DiscardHandler)),
	}}
}

// Add adds an app, with a new id unless it has one, and returns a key with every scope.
func (r *Room) Add(app intake.App) (key apikey.Key, token string) {
	r.t.Helper()
	app.ID, app.Name = cmp.Or(app.ID, uuid.New()), cmp.Or(app.Name, "default")
	r.apps = append(r.apps, app)
	r.Intake.SetApps(r.apps)
	return r.NewKey(app.ID, apikey.All)
}

// NewKey makes a key for an app.
func (r *Room) NewKey(app uuid.UUID, scopes apikey.Scopes) (key apikey.Key, token string) {
	r.t.Helper()
	key, token, err := r.Keyring.Create(r.t.Context(), app, scopes, "")
	if err != nil {
		r.t.Fatal(err)
	}
	return key, token
}
