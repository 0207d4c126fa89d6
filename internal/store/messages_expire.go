package store

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/mail"
)

// Expire erases up to limit of an app's messages that have had a status for
// good for at least age, oldest first. It returns how many were due.
func (s Messages) Expire(ctx context.Context, app uuid.UUID, status mail.Status, age time.Duration, limit int) (int, error) {
	const selectExpired = `SELECT id, size FROM messages
		WHERE app = $1 AND status = $2 AND settled <= (SELECT now_micros()) - $3 ORDER BY settled LIMIT $4`
	args := db.Args{app, status, age.Microseconds(), limit}
	type expired struct {
		id   mail.ID
		size int64
	}
	collect := func(into *[]expired) func(db.Record) error {
		return func(row db.Record) error {
			var e expired
			err := row.Scan(&e.id, &e.size)
			*into = append(*into, e)
			return err
		}
	}

	var due []expired
	if err := s.db.Query(ctx, selectExpired, args, collect(&due)); err != nil || len(due) == 0 {
		return 0, err
	}
	locks := []db.Lock{indexLock(app)}
	for _, e := range due {
		locks = append(locks, messageLock(e.id))
	}
	return len(due), s.db.Write(ctx, locks, func(tx *db.Tx) error {
		var still []expired // a retry, a delete or another node may have come between
		if err := tx.Query(selectExpired, args, collect(&still)); err != nil {
			return err
		}
		for _, e := range still {
			if slices.Contains(due, e) {
				eraseMessage(tx, app, e.id, e.size)
				if status != mail.Stored {
					eraseDeliveries(tx, e.id)
				}
			}
		}
		return nil
	})
}

// ForgetKeys deletes about limit of the idempotency records that are at least
// age old, oldest first. It returns how many were due.
func (s Messages) ForgetKeys(ctx context.Context, age time.Duration, limit int) (due int, err error) {
	var newest time.Time
	_, err = s.db.Get(ctx, `SELECT count(*), max(received) FROM (SELECT received FROM idempotency_records
		WHERE received <= (SELECT now_micros()) - $1 ORDER BY received LIMIT $2) AS due`, db.Args{age.Microseconds(), limit}, &due, &newest)
	if err != nil || due == 0 {
		return 0, err
	}
	return due, s.db.Write(ctx, []db.Lock{db.Row("idempotency", "")}, func(tx *db.Tx) error {
		tx.Exec(`DELETE FROM idempotency_records WHERE received <= $1`, db.Args{newest})
		return nil
	})
}

// ForgetDays deletes the counts of the days before yesterday.
func (s Messages) ForgetDays(ctx context.Context) error {
	return s.db.Write(ctx, []db.Lock{db.Row("days", "")}, func(tx *db.Tx) error {
		tx.Exec(`DELETE FROM counters WHERE name LIKE 'mail/day/%' AND name < $1`, db.Args{dayCounters(tx.Now().AddDate(0, 0, -1))})
		return nil
	})
}
