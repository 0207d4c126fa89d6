package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/mail"
)

// Messages is the store of accepted mail.
type Messages struct {
	db    *db.DB
	ticks *ticker
}

// Messages returns the mail's part of the store.
func (s *Store) Messages() Messages { return Messages{s.db, new(ticker)} }

const whereMessage = ` WHERE app = $1 AND tick = $2 AND id = $3`

func messageKey(app uuid.UUID, id mail.ID, more ...any) db.Args {
	return append(db.Args{app, mail.TickOf(id), id}, more...)
}

// messageLock is held by whatever changes a message or its deliveries.
func messageLock(id mail.ID) db.Lock { return db.Row("message", id[:]) }

func bytesCounter(app uuid.UUID) string { return "mail/bytes/" + app.String() }

// dayCounters starts the names of one UTC day's counts, which sort by day.
func dayCounters(t time.Time) string { return "mail/day/" + t.UTC().Format(time.DateOnly) + "/" }

func dayCounter(app uuid.UUID, t time.Time) string { return dayCounters(t) + app.String() }

// Neither an address nor a route's name can hold a line break.
func joinLines(lines []string) string { return strings.Join(lines, "\n") }

func splitLines(text string) []string {
	if text == "" {
		return []string{}
	}
	return strings.Split(text, "\n")
}

// Record returns what is known of a message, or [mail.ErrNotFound].
func (s Messages) Record(ctx context.Context, app uuid.UUID, id mail.ID) (mail.Record, error) {
	r := mail.Record{ID: id}
	var routes, recipients string
	found, err := s.db.Get(ctx, `SELECT status, received, size, sha256, routes, sender, recipients FROM messages`+whereMessage,
		messageKey(app, id), &r.Status, &r.ReceivedAt, &r.Size, &r.SHA256, &routes, &r.Envelope.From, &recipients)
	if err == nil && !found {
		err = mail.ErrNotFound
	}
	r.Routes, r.Envelope.To = splitLines(routes), splitLines(recipients)
	return r, err
}

// Content returns the bytes of a message whose record has been read, or [mail.ErrNotFound].
func (s Messages) Content(ctx context.Context, r *mail.Record) ([]byte, error) {
	var body db.Body
	found, err := s.db.Get(ctx, `SELECT body, extent, size FROM message_bodies WHERE message = $1`,
		db.Args{r.ID}, &body.Inline, &body.Extent, &body.Size)
	if err != nil {
		return nil, err
	}
	raw, err := s.db.ReadBody(body)
	if !found || errors.Is(err, db.ErrErased) {
		return nil, mail.ErrNotFound
	}
	return raw, err
}

// Load returns a message and its bytes, or [mail.ErrNotFound].
func (s Messages) Load(ctx context.Context, app uuid.UUID, id mail.ID) (mail.Record, []byte, error) {
	record, err := s.Record(ctx, app, id)
	if err != nil {
		return mail.Record{}, nil, err
	}
	raw, err := s.Content(ctx, &record)
	return record, raw, err
}

// Usage returns what counts against an app's quotas.
func (s Messages) Usage(ctx context.Context, app uuid.UUID) (usage mail.Usage, err error) {
	if usage.Bytes, err = s.db.Counter(ctx, bytesCounter(app)); err == nil {
		usage.Today, err = s.db.Counter(ctx, dayCounter(app, time.Now()))
	}
	return usage, err
}

// Retry makes a message's failed, unknown and waiting deliveries due now.
func (s Messages) Retry(ctx context.Context, app uuid.UUID, id mail.ID) error {
	return s.change(ctx, app, id, func(tx *db.Tx, _ int64) error { return retryDeliveries(tx, app, id) })
}

// Delete erases a message and cancels its deliveries. Its idempotency record stays.
func (s Messages) Delete(ctx context.Context, app uuid.UUID, id mail.ID) error {
	return s.change(ctx, app, id, func(tx *db.Tx, size int64) error {
		eraseMessage(tx, app, id, size)
		return cancelDeliveries(tx, app, id)
	}, indexLock(app))
}

// change runs apply under the message's lock, or fails with [mail.ErrNotFound].
func (s Messages) change(ctx context.Context, app uuid.UUID, id mail.ID, apply func(tx *db.Tx, size int64) error, locks ...db.Lock) error {
	return s.db.Write(ctx, append(locks, messageLock(id)), func(tx *db.Tx) error {
		var size int64
		if found, err := tx.Get(`SELECT size FROM messages`+whereMessage, messageKey(app, id), &size); err != nil {
			return err
		} else if !found {
			return mail.ErrNotFound
		}
		return apply(tx, size)
	})
}

// eraseMessage needs the message's lock and its app's [indexLock].
func eraseMessage(tx *db.Tx, app uuid.UUID, id mail.ID, size int64) {
	tx.Exec(`DELETE FROM messages`+whereMessage, messageKey(app, id))
	tx.Exec(`DELETE FROM message_bodies WHERE message = $1`, db.Args{id})
	tx.Add(bytesCounter(app), -size)
	unindex(tx, app, id)
}

// settleMessage gives a message the status that follows from its deliveries'.
// Once none is queued or unknown, its retention starts to count.
func settleMessage(tx *db.Tx, app uuid.UUID, id mail.ID, deliveries []mail.Status) {
	var settled time.Time
	if !slices.Contains(deliveries, mail.Queued) && !slices.Contains(deliveries, mail.Unknown) {
		settled = tx.Now()
	}
	tx.Exec(`UPDATE messages SET status = $4, settled = $5`+whereMessage+` AND status <> 'delivered'`,
		messageKey(app, id, mail.StatusOf(deliveries), settled))
}
