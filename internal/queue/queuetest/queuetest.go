// Package queuetest makes jobs for the tests of targets.
package queuetest

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/queue"
)

// Record returns the record of a message from app@example.com. Its id and time are always the same.
func Record(recipients ...string) mail.Record {
	return mail.Record{
		ID:         uuid.MustParse("019b7c2a-4000-7000-8000-000000000001"),
		Status:     mail.Queued,
		ReceivedAt: time.Date(2027, time.January, 2, 10, 0, 0, 0, time.UTC),
		Envelope:   mail.Envelope{From: "app@example.com", To: recipients},
		Routes:     []string{"out"},
	}
}

// Job returns a new delivery of a message to all of its record's recipients.
func Job(record mail.Record, raw string) *queue.Job {
	return &queue.Job{
		ID:         uuid.NewString(),
		Recipients: record.Envelope.To,
		Since:      time.Now(),
		Load:       func(context.Context) (mail.Record, []byte, error) { return record, []byte(raw), nil },
		Mark:       func(context.Context, []queue.Result) error { return nil },
	}
}

// Run runs a target's background work until the test ends.
func Run(t testing.TB, target queue.Target, recheck func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		target.Run(t.Context(), recheck)
	}()
	t.Cleanup(func() { <-done })
}
