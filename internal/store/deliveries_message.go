package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/queue"
)

// insertDeliveries queues a message in the transaction that accepts it.
func insertDeliveries(tx *db.Tx, app uuid.UUID, id mail.ID, size int64, dispatches []mail.Dispatch) {
	for _, dispatch := range dispatches {
		insertDelivery(tx, queue.NewRecord(app, id, size, dispatch, tx.Now()))
	}
}

// retryDeliveries makes a message's undelivered parts due. The caller holds its lock.
func retryDeliveries(tx *db.Tx, app uuid.UUID, id mail.ID) error {
	records, err := changeDeliveries(tx, selectMailDeliveries, app, id, func(r *queue.Record, now time.Time) bool {
		r.Retry(now)
		return true
	})
	settleDeliveries(tx, records)
	return err
}

// cancelDeliveries erases a deleted message's deliveries and its unsent
// events. The caller holds its lock.
func cancelDeliveries(tx *db.Tx, app uuid.UUID, id mail.ID) error {
	_, err := changeDeliveries(tx, selectDeliveries, app, id, (*queue.Record).Cancel)
	return err
}

// eraseDeliveries erases the finished deliveries of a message that has
// expired. Its events still go out.
func eraseDeliveries(tx *db.Tx, id mail.ID) {
	tx.Exec(`DELETE FROM deliveries WHERE message = $1 AND due IS NULL`, db.Args{id})
}

// changeDeliveries rewrites the message's records that the query finds. It
// starts over if a claim comes between, so change must be safe to repeat.
func changeDeliveries(tx *db.Tx, query string, app uuid.UUID, id mail.ID, change func(*queue.Record, time.Time) (keep bool)) ([]*queue.Record, error) {
	var records []*queue.Record
	if err := tx.Query(query, db.Args{id, app}, collectDeliveries(&records)); err != nil {
		return nil, err
	}
	for _, r := range records {
		written, err := rewriteDelivery(tx, r, func() bool { return change(r, tx.Now()) })
		if err != nil {
			return nil, err
		}
		if !written {
			return changeDeliveries(tx, query, app, id, change)
		}
		if r.Waiting() {
			announce(tx, r.Lane)
		}
	}
	return records, nil
}

// HoldSMTP parks every waiting SMTP delivery as unknown, since a store that
// was restored from a backup cannot tell which have gone out since. It returns
// the number of messages that had one.
func (d Deliveries) HoldSMTP(ctx context.Context) (messages int, err error) {
	const page = 256
	hold := func(r *queue.Record, now time.Time) bool {
		if r.Kind == mail.SMTP && r.Waiting() {
			r.Hold(now, "restored from a backup, and may have been sent since the backup was taken")
		}
		return true
	}
	for after := (mail.ID{}); ; {
		var found []queue.Record
		err := d.db.Query(ctx, `SELECT DISTINCT message, app FROM deliveries
			WHERE message > $1 AND waiting AND lane LIKE 'smtp/%' ORDER BY message LIMIT $2`, db.Args{after, page},
			func(row db.Record) error {
				var r queue.Record
				err := row.Scan(&r.Message, &r.App)
				found = append(found, r)
				return err
			})
		if err != nil || len(found) == 0 {
			return messages, err
		}
		var writes errgroup.Group // together, so that they share a commit
		for _, r := range found {
			writes.Go(func() error {
				return d.db.Write(ctx, []db.Lock{messageLock(r.Message)}, func(tx *db.Tx) error {
					records, err := changeDeliveries(tx, selectMailDeliveries, r.App, r.Message, hold)
					settleDeliveries(tx, records)
					return err
				})
			})
		}
		if err := writes.Wait(); err != nil {
			return messages, err
		}
		messages, after = messages+len(found), found[len(found)-1].Message
	}
}
