package intake

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/problem"
)

// App is one app's settings.
type App struct {
	ID   uuid.UUID
	Name string
	Caps
	Senders  mail.Patterns // nil: any
	Rate     float64       // messages a second on this node, a second's worth at once; 0: any
	InFlight int           // submissions at once on this node; 0: any
	Catch    bool          // without routes, keep even mail that must be delivered
	Routes   []Route       // in the order of the settings
}

// A Route is what intake needs to know of a way out.
type Route struct {
	Name  string
	Kind  mail.RouteKind
	Match mail.Patterns // nil: everything, mail without recipients too
}

// A tenant is an app with what is counted for it.
type tenant struct {
	App
	bucket             *rate.Limiter
	inFlight           *atomic.Int64 // outlives a change of settings
	accepted, replayed prometheus.Counter
}

// SetApps replaces the apps. Submissions under way finish by the old settings.
func (in *Intake) SetApps(apps []App) {
	before, after := *in.apps.Load(), make(map[uuid.UUID]*tenant, len(apps))
	for _, app := range apps {
		t := &tenant{
			App:      app,
			bucket:   rate.NewLimiter(rate.Limit(app.Rate), int(math.Ceil(app.Rate))),
			inFlight: new(atomic.Int64),
			accepted: in.submissions.WithLabelValues(app.Name, "accepted", ""),
			replayed: in.submissions.WithLabelValues(app.Name, "replayed", ""),
		}
		if old := before[app.ID]; old != nil {
			t.inFlight = old.inFlight
			if old.Rate == app.Rate {
				t.bucket = old.bucket
			}
		}
		after[app.ID] = t
	}
	in.apps.Store(&after)
}

// App returns the settings of the app that a key belongs to, and refuses a key
// whose app has been removed.
func (in *Intake) App(id uuid.UUID) (App, error) {
	t, err := in.tenant(id)
	if err != nil {
		return App{}, err
	}
	return t.App, nil
}

func (in *Intake) tenant(id uuid.UUID) (*tenant, error) {
	if t := (*in.apps.Load())[id]; t != nil {
		return t, nil
	}
	return nil, problem.Unauthorized.Errorf("the API key's app is not in the running server's settings; add it and send the server SIGHUP")
}

// admit lets a submission begin. If it does, leave must follow.
func (t *tenant) admit() error {
	if running := t.inFlight.Add(1); t.InFlight > 0 && running > int64(t.InFlight) {
		t.leave()
		return problem.TooManyInFlight.Errorf("this app is at its limit of submissions under way (%d); try again when one has ended", t.InFlight)
	}
	if t.Rate > 0 && !t.bucket.Allow() {
		t.leave()
		wait := time.Duration((1 - t.bucket.Tokens()) / t.Rate * float64(time.Second))
		return problem.RateLimited.Errorf("this app may submit %g messages a second; slow down", t.Rate).After(wait)
	}
	return nil
}

func (t *tenant) leave() { t.inFlight.Add(-1) }
