package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/intake"
	"github.com/postern-relay/postern/internal/mail"
)

// maxListedSubject is how much of a subject is listed and searched.
const maxListedSubject = 2 << 10

// A ticker gives each message of this node a later tick than the one before.
// Two nodes may give the same, so a tick alone does not name a message.
type ticker struct {
	mu   sync.Mutex
	last mail.Tick
}

func (t *ticker) next(now time.Time) mail.Tick {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = max(t.last+1, mail.TickAt(now))
	return t.last
}

// Accept implements [intake.Store].
func (s Messages) Accept(ctx context.Context, m *intake.Message) (intake.Acceptance, error) {
	accepted, err := s.accept(ctx, m)
	if errors.Is(err, db.ErrFull) {
		err = fmt.Errorf("%w: %w", mail.ErrFull, err)
	}
	return accepted, err
}

func (s Messages) accept(ctx context.Context, m *intake.Message) (accepted intake.Acceptance, err error) {
	if !s.db.HasRoom() {
		return accepted, db.ErrFull
	}
	body, err := s.db.Stage(ctx, m.Raw)
	if err != nil {
		return accepted, err
	}
	defer body.Release()

	// What can be prepared is, since one goroutine runs every operation of a commit.
	text, routes, stored := textOf(m), joinLines(m.Routes), bytesCounter(m.App)
	var locks []db.Lock
	if m.Key != nil {
		locks = append(locks, idempotencyLock(m.Key))
	}
	if m.Caps != (intake.Caps{}) {
		locks = append(locks, db.Quota(stored))
	}
	err = s.db.Write(ctx, locks, func(tx *db.Tx) (err error) {
		if accepted, err = recall(tx, m.Key); err != nil || accepted.Known {
			return err
		}
		now := tx.Now()
		today := dayCounter(m.App, now)
		if err := checkCaps(tx, m, stored, today); err != nil {
			return err
		}
		tx.Add(stored, m.Size)
		tx.Add(today, 1)

		tick := s.ticks.next(now)
		id := tick.NewID()
		accepted = intake.Acceptance{Fingerprint: m.Fingerprint, ID: id, ReceivedAt: now, Routes: m.Routes}
		status, settled := accepted.Status(), time.Time{}
		if status == mail.Stored {
			settled = now
		}
		tx.Exec(`INSERT INTO messages (app, tick, id, status, settled, received, size, sha256, routes, subject, sender, recipients, others)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
			db.Args{m.App[:], tick, id[:], status, settled, now, m.Size, m.SHA256[:], routes, text.subject, text.sender, text.recipients, text.others})
		tx.Exec(`INSERT INTO message_bodies (message, size, extent, body) VALUES ($1, $2, $3, $4)`,
			db.Args{id[:], body.Size(), body.Extent(), body.Inline()})
		addToBacklog(tx, m.App, id, text.weight())
		if m.Key != nil {
			tx.Exec(`INSERT INTO idempotency_records (received, digest, fingerprint, message, routes) VALUES ($1, $2, $3, $4, $5)`,
				db.Args{now, m.Key[:], m.Fingerprint[:], id[:], routes})
		}
		insertDeliveries(tx, m.App, id, m.Size, m.Dispatches)
		return nil
	})
	return accepted, err
}

func checkCaps(tx *db.Tx, m *intake.Message, stored, today string) (err error) {
	var usage mail.Usage
	if m.Caps.Storage > 0 {
		usage.Bytes, err = tx.Counter(stored)
	}
	if m.Caps.Daily > 0 && err == nil {
		usage.Today, err = tx.Counter(today)
	}
	if err != nil {
		return err
	}
	return m.Caps.Check(usage, m.Size, tx.Now())
}

func idempotencyLock(key *intake.KeyDigest) db.Lock { return db.Row("idempotency", key[:]) }

// Recall implements [intake.Store]. It goes through a transaction, so that it
// waits for another node that is committing the same key.
func (s Messages) Recall(ctx context.Context, key *intake.KeyDigest) (accepted intake.Acceptance, err error) {
	err = s.db.Write(ctx, []db.Lock{idempotencyLock(key)}, func(tx *db.Tx) (err error) {
		accepted, err = recall(tx, key)
		return err
	})
	return accepted, err
}

func recall(tx *db.Tx, key *intake.KeyDigest) (a intake.Acceptance, err error) {
	if key == nil {
		return a, nil
	}
	var routes string
	a.Known, err = tx.Get(`SELECT fingerprint, message, received, routes FROM idempotency_records WHERE digest = $1`,
		db.Args{key[:]}, &a.Fingerprint, &a.ID, &a.ReceivedAt, &routes)
	a.Routes = splitLines(routes)
	return a, err
}

// messageText is the columns that a search looks at.
type messageText struct{ subject, sender, recipients, others string }

func textOf(m *intake.Message) messageText {
	text := messageText{
		subject:    strings.ToValidUTF8(m.Summary.Subject[:min(len(m.Summary.Subject), maxListedSubject)], ""),
		sender:     m.Envelope.From,
		recipients: joinLines(m.Envelope.To),
	}
	// The envelope is mostly the header's recipients in order, so one pass finds the others.
	var others []string
	unseen := m.Envelope.To
	for _, a := range slices.Concat(m.Summary.From, m.Summary.To, m.Summary.Cc, m.Summary.Bcc) {
		if a.Name != "" {
			others = append(others, a.Name)
		}
		if len(unseen) > 0 && a.Address == unseen[0] {
			unseen = unseen[1:]
		} else if a.Address != text.sender {
			others = append(others, a.Address)
		}
	}
	text.others = joinLines(others)
	return text
}

func (t *messageText) String() string {
	return t.subject + "\n" + t.sender + "\n" + t.recipients + "\n" + t.others
}

// weight counts a message with much text as several, which bounds a segment's size.
func (t *messageText) weight() int64 {
	return int64(len(t.subject)+len(t.sender)+len(t.recipients)+len(t.others))/512 + 1
}
