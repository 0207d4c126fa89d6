package mail

import (
	"slices"
	"time"
)

// A Status says how far a message or one of its deliveries has come.
type Status string

// The statuses. Only a message can be Stored.
const (
	Stored    Status = "stored" // accepted by an app without routes
	Queued    Status = "queued"
	Failed    Status = "failed"
	Unknown   Status = "unknown" // may have gone out; held until someone retries it
	Delivered Status = "delivered"
)

// Statuses lists every status.
func Statuses() []Status { return []Status{Queued, Failed, Unknown, Delivered, Stored} }

// StatusOf returns the status of a message whose deliveries have the given ones.
func StatusOf(deliveries []Status) Status {
	for _, status := range Statuses() {
		if slices.Contains(deliveries, status) {
			return status
		}
	}
	return Stored
}

// A RouteKind is a way to deliver mail.
type RouteKind string

// The kinds of route.
const (
	SMTP    RouteKind = "smtp"
	Webhook RouteKind = "webhook"
	Device  RouteKind = "device"
)

// A Dispatch is one route's share of a message.
type Dispatch struct {
	Route      string
	Kind       RouteKind
	Recipients []string // only those that the route takes; none for mail without any
}

// A Delivery is the progress of a message towards one SMTP recipient, or along
// one route of another kind.
type Delivery struct {
	Route         string     `json:"route"`
	Recipients    []string   `json:"recipients"`
	Status        Status     `json:"status"`
	NextAttemptAt *time.Time `json:"next_attempt_at"`
	Reason        string     `json:"reason,omitempty"` // why it waits, when no attempt says so
	Attempts      []Attempt  `json:"attempts"`
}

// An Attempt is one try at a delivery.
type Attempt struct {
	At      time.Time `json:"at"`
	Outcome Outcome   `json:"outcome"`
	Detail  string    `json:"detail"` // in the remote side's own words, if it had any
}

// An Outcome is how an attempt ended.
type Outcome string

// The outcomes of an attempt.
const (
	OutcomeRunning     Outcome = "running"
	OutcomeDelivered   Outcome = "delivered"
	OutcomeDeferred    Outcome = "deferred"
	OutcomeFailed      Outcome = "failed"
	OutcomeUnknown     Outcome = "unknown"
	OutcomeInterrupted Outcome = "interrupted" // cut short before the message could have gone out
	OutcomeWaiting     Outcome = "waiting"     // handed over; the device's receipt is awaited
)
