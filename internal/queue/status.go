package queue

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/mail"
)

const parkedReason = "parked: the settings have no route of this name and type; it goes on when they have one again"

// A RouteStatus is a route's backlog and condition, on all nodes together.
type RouteStatus struct {
	Backlog
	Condition
	Parked bool // deliveries wait for a route that is not in the settings
}

// Routes returns the status of an app's routes, parked ones too, by name.
func (q *Queue) Routes(ctx context.Context, app uuid.UUID) ([]RouteStatus, error) {
	backlogs, err := q.store.Backlogs(ctx, app)
	if err != nil {
		return nil, err
	}
	conditions, err := q.store.Conditions(ctx, app)
	if err != nil {
		return nil, err
	}
	lanes := map[Lane]Backlog{}
	for _, route := range q.routes() {
		if route.App == app {
			lanes[route.Lane] = Backlog{Lane: route.Lane}
		}
	}
	for _, backlog := range backlogs {
		lanes[backlog.Lane] = backlog
	}
	var statuses []RouteStatus
	for _, backlog := range lanes {
		target, condition := q.target(backlog.Lane), conditions[backlog.Lane]
		if err := unavailable(target); err != nil && condition.At.IsZero() {
			condition.Fault = err.Error()
		}
		statuses = append(statuses, RouteStatus{Backlog: backlog, Condition: condition, Parked: target == nil})
	}
	slices.SortFunc(statuses, func(a, b RouteStatus) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Kind, b.Kind))
	})
	return statuses, nil
}

// target returns a lane's target, or nil if the lane is parked.
func (q *Queue) target(name Lane) Target {
	q.mu.RLock()
	defer q.mu.RUnlock()
	if l, ok := q.lanes[name]; ok {
		return l.Target
	}
	return nil
}

// Deliveries returns a message's deliveries: one for each SMTP recipient, and
// one for each route of another kind.
func (q *Queue) Deliveries(ctx context.Context, app uuid.UUID, message mail.ID) ([]mail.Delivery, error) {
	records, err := q.store.Records(ctx, app, message)
	if err != nil {
		return nil, err
	}
	deliveries := []mail.Delivery{}
	for _, record := range records {
		reason, err := q.reason(ctx, record)
		if err != nil {
			return nil, err
		}
		deliveries = append(deliveries, record.deliveries(reason)...)
	}
	return deliveries, nil
}

// reason says why a record waits, where its own attempts cannot.
func (q *Queue) reason(ctx context.Context, record *Record) (string, error) {
	target := q.target(record.Lane)
	switch {
	case !record.Waiting():
		return "", nil
	case target == nil:
		return parkedReason, nil
	case record.leased() || len(record.State.History) > 0:
		return "", nil
	}
	if err := unavailable(target); err != nil {
		return err.Error(), nil
	}
	conditions, err := q.store.Conditions(ctx, record.App)
	if fault := conditions[record.Lane].Fault; fault != "" {
		return "waiting its turn on a route that is down: " + fault, nil
	}
	return "", err
}

// deliveries returns the public view of each of the record's parts.
func (r *Record) deliveries(reason string) []mail.Delivery {
	due := r.Due.UTC()
	views := make([]mail.Delivery, len(r.State.Parts))
	for part, status := range r.State.Parts {
		views[part] = mail.Delivery{Route: r.Route, Recipients: r.recipientsOf([]int{part}), Status: status, Attempts: []mail.Attempt{}}
		if status == mail.Queued {
			views[part].Reason = reason
			if reason != parkedReason {
				views[part].NextAttemptAt = &due
			}
		}
	}
	attempts := r.State.History
	if r.leased() {
		attempts = append(slices.Clip(attempts), Attempt{At: r.Started, Findings: []Finding{{Parts: r.queued(), Outcome: mail.OutcomeRunning}}})
	}
	for _, attempt := range attempts {
		for _, finding := range attempt.Findings {
			for _, part := range finding.Parts {
				views[part].Attempts = append(views[part].Attempts, mail.Attempt{At: attempt.At.UTC(), Outcome: finding.Outcome, Detail: finding.Detail})
			}
		}
	}
	return views
}
