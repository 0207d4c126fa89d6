package storetest

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/intake"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/queue"
	"github.com/postern-relay/postern/internal/store"
)

// Route is the SMTP route that [Routed] and [Seed] send mail along.
const Route = "outbound"

// Mail returns a small message, ready to be accepted under a new idempotency key.
func Mail(app uuid.UUID, subject, from string, to ...string) *intake.Message {
	raw := fmt.Appendf(nil, "From: %s\r\nTo: %s\r\nSubject: %s\r\n\r\nHello.\r\n", from, strings.Join(to, ",\r\n "), subject)
	m := &intake.Message{
		Record: mail.Record{Size: int64(len(raw)), SHA256: sha256.Sum256(raw), Envelope: mail.Envelope{From: from, To: to}, Routes: []string{}},
		App:    app, Key: new(intake.KeyDigest), Summary: &eml.Summary{Subject: subject}, Raw: raw,
	}
	m.Fingerprint = m.SHA256
	rand.Read(m.Key[:])
	return m
}

// Routed sends m along [Route].
func Routed(m *intake.Message) *intake.Message {
	m.Routes = []string{Route}
	m.Dispatches = []mail.Dispatch{{Route: Route, Kind: mail.SMTP, Recipients: m.Envelope.To}}
	return m
}

// Conclude ends every delivery that is due on [Route]. Each recipient gets the
// status that statusOf gives it, which must not be queued.
func Conclude(t testing.TB, st *store.Store, app uuid.UUID, statusOf func(recipient string) mail.Status) {
	t.Helper()
	words := map[mail.Status]string{
		mail.Delivered: "250 2.0.0 Ok", mail.Failed: "550 5.1.1 No such user", mail.Unknown: "the connection was lost before the reply",
	}
	conclude := func(r *queue.Record, now time.Time) []*queue.Record { //nolint:unparam // Finish takes events, and there are none
		attempt := queue.Attempt{At: now}
		for part, recipient := range r.State.Recipients {
			status := statusOf(recipient)
			r.State.Parts[part] = status
			attempt.Findings = append(attempt.Findings, queue.Finding{Parts: []int{part}, Outcome: mail.Outcome(status), Detail: words[status]})
		}
		r.State.History, r.Due, r.Started = append(r.State.History, attempt), time.Time{}, time.Time{}
		return nil
	}
	for {
		claimed, _, err := st.Deliveries().Claim(t.Context(), queue.Lane{App: app, Route: Route, Kind: mail.SMTP}, 256, time.Hour)
		var writes errgroup.Group
		for _, r := range claimed {
			writes.Go(func() error { return st.Deliveries().Finish(t.Context(), r, conclude) })
		}
		if err = errors.Join(err, writes.Wait()); err != nil {
			t.Fatal(err)
		}
		if len(claimed) == 0 {
			return
		}
	}
}

// Seed stores n messages and indexes them. Message i, in about that order, has
// the subject "Invoice i for your order", or the same with Receipt, Reminder or
// Welcome, and goes from billing@shop.example to user{i}@example.org.
//
// One in ten went along [Route]. Of those a tenth failed, and went to
// bounce.example instead; the last ten messages are still queued.
func Seed(t testing.TB, st *store.Store, app uuid.UUID, n int) {
	t.Helper()
	const round, queued = 20_000, 10
	kinds, messages := []string{"Invoice", "Receipt", "Reminder", "Welcome"}, st.Messages()
	accept := func(from, to int) {
		var next atomic.Int64
		var writers errgroup.Group
		for range 256 {
			writers.Go(func() (err error) {
				for i := from + int(next.Add(1)) - 1; i < to && err == nil; i = from + int(next.Add(1)) - 1 {
					domain := "example.org"
					if i%100 == 0 {
						domain = "bounce.example"
					}
					m := Mail(app, fmt.Sprintf("%s %d for your order", kinds[i%len(kinds)], i), "billing@shop.example", fmt.Sprintf("user%d@%s", i, domain))
					if i%10 == 0 || i >= n-queued {
						m = Routed(m)
					}
					_, err = messages.Accept(t.Context(), m)
				}
				return err
			})
		}
		if err := writers.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	settled := max(0, n-queued)
	for from := 0; from < settled; from += round {
		accept(from, min(from+round, settled))
		Conclude(t, st, app, func(recipient string) mail.Status {
			if strings.HasSuffix(recipient, "@bounce.example") {
				return mail.Failed
			}
			return mail.Delivered
		})
		Index(t, st, app)
	}
	accept(settled, n)
}

// Index brings an app's search index up to date, as a running server would.
func Index(t testing.TB, st *store.Store, app uuid.UUID) {
	t.Helper()
	for wrote := true; wrote; {
		var err error
		if wrote, err = st.Messages().Index(t.Context(), app); err != nil {
			t.Fatal(err)
		}
	}
}
