package queue

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/mail"
)

// A Task is what a record asks of its route.
type Task string

// The tasks. Only records of mail outlive their last attempt.
const (
	TaskMail     Task = "mail"
	TaskEvent    Task = "event"
	TaskWithdraw Task = "withdraw" // take back a deleted message from a device's link
)

// A Record is one message's journey along one route, as the store keeps it.
//
// It has one or more parts, each with a status of its own: a part for every
// recipient on an SMTP route, and a single part on any other. The parts that
// are still queued are always tried together.
type Record struct {
	Lane
	Message mail.ID
	ID      uuid.UUID
	Task    Task
	Size    int64 // of the message
	Created time.Time

	// Due is the time of the next attempt or, during one, the end of its lease.
	// It is zero once no part is queued.
	Due time.Time
	// Fence grows whenever a lease begins or ends.
	Fence int64
	// Started is the start of the open attempt, and zero between attempts.
	Started time.Time
	// Marker is what the open attempt will be said to have found if its worker
	// disappears. It is nil until the target sets one.
	Marker []Finding

	State State

	// Abandoned is set by a claim that found an attempt open. The new worker's
	// only task is to close that attempt.
	Abandoned bool
}

// State is the part of a record that the store keeps as one JSON value.
type State struct {
	Recipients []string      `json:"recipients,omitempty"`
	Parts      []mail.Status `json:"parts"`
	History    []Attempt     `json:"history,omitempty"`
	Event      string        `json:"event,omitempty"`

	Tries         int       `json:"tries,omitempty"`         // waits of the schedule that are used up
	Interruptions int       `json:"interruptions,omitempty"` // in a row
	Retried       time.Time `json:"retried,omitzero"`        // when someone last asked for a retry
}

// An Attempt is one finished try at the parts that were queued then.
type Attempt struct {
	At       time.Time `json:"at"`
	Findings []Finding `json:"findings"`
}

func (a Attempt) waiting() bool { return a.Findings[0].Outcome == mail.OutcomeWaiting }

// A Finding is a result that some parts of an attempt share.
type Finding struct {
	Parts   []int        `json:"parts"`
	Outcome mail.Outcome `json:"outcome"`
	Detail  string       `json:"detail,omitempty"`
}

// NewRecord returns the record of one route's share of a message, due now.
func NewRecord(app uuid.UUID, message mail.ID, size int64, share mail.Dispatch, now time.Time) *Record {
	parts := 1
	if share.Kind == mail.SMTP {
		parts = len(share.Recipients)
	}
	return &Record{
		Lane:    Lane{App: app, Route: share.Route, Kind: share.Kind},
		Message: message, ID: uuid.New(), Task: TaskMail, Size: size, Created: now, Due: now,
		State: State{Recipients: share.Recipients, Parts: slices.Repeat([]mail.Status{mail.Queued}, parts)},
	}
}

// Waiting reports whether any part is queued.
func (r *Record) Waiting() bool { return !r.Due.IsZero() }

func (r *Record) leased() bool { return !r.Started.IsZero() }

// presumed returns the findings of an open attempt whose worker is gone.
func (r *Record) presumed() []Finding {
	switch {
	case r.Marker != nil:
		return r.Marker
	case r.Kind == mail.Webhook: // it needs no marker: a request may arrive at any moment
		return []Finding{{Parts: r.queued(), Outcome: mail.OutcomeUnknown, Detail: "the server stopped before it had recorded an answer"}}
	}
	return []Finding{{Parts: r.queued(), Outcome: mail.OutcomeInterrupted, Detail: ErrBrokenOff.Error()}}
}

// awaitedSince returns when the record was first left waiting for a receipt,
// or retried by hand if that is later. Time spent parked before does not count.
func (r *Record) awaitedSince() time.Time {
	since := r.Started
	if i := slices.IndexFunc(r.State.History, Attempt.waiting); i >= 0 {
		since = r.State.History[i].At
	}
	if r.State.Retried.After(since) {
		return r.State.Retried
	}
	return since
}

// Retry queues every part that is not delivered and starts the schedule afresh.
// An open attempt keeps its lease, and the next one follows it at once.
func (r *Record) Retry(now time.Time) {
	for i, status := range r.State.Parts {
		if status != mail.Delivered {
			r.State.Parts[i] = mail.Queued
			r.State.Tries, r.State.Interruptions, r.State.Retried = 0, 0, now
			if !r.leased() {
				r.Due = now
			}
		}
	}
}

// Hold parks the queued parts as unknown, for the given reason.
func (r *Record) Hold(now time.Time, reason string) {
	held := Finding{Parts: r.queued(), Outcome: mail.OutcomeUnknown, Detail: reason}
	for _, part := range held.Parts {
		r.State.Parts[part] = mail.Unknown
	}
	r.State.History = append(r.State.History, Attempt{At: now, Findings: []Finding{held}})
	r.release(time.Time{})
}

// Cancel drops all that the record says of a deleted message. It reports
// whether the record must stay, as the task of withdrawing a link's copy.
func (r *Record) Cancel(now time.Time) (keep bool) {
	if r.Kind != mail.Device || !r.Waiting() || r.Fence == 0 {
		return false
	}
	r.Task, r.Size, r.State = TaskWithdraw, 0, State{Parts: []mail.Status{mail.Queued}}
	if r.leased() {
		now = r.Due // the copy may still be in the making
	}
	r.release(now)
	return true
}

// release ends any lease and sets the next attempt.
func (r *Record) release(due time.Time) {
	r.Fence++
	r.Due, r.Started, r.Marker = due, time.Time{}, nil
}

func (r *Record) queued() []int {
	var parts []int
	for i, status := range r.State.Parts {
		if status == mail.Queued {
			parts = append(parts, i)
		}
	}
	return parts
}

// recipientsOf returns the addresses that the given parts stand for.
func (r *Record) recipientsOf(parts []int) []string {
	if r.Kind != mail.SMTP {
		return append([]string{}, r.State.Recipients...)
	}
	addresses := make([]string, len(parts))
	for i, part := range parts {
		addresses[i] = r.State.Recipients[part]
	}
	return addresses
}
