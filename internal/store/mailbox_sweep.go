package store

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/relay"
)

// Sweep implements [relay.Store].
func (m *Mailboxes) Sweep(ctx context.Context, most int) (late time.Duration, more bool, err error) {
	var due []relay.Key
	err = m.db.Query(ctx, `SELECT id, now_micros() - sweep_at FROM mailboxes
		WHERE sweep_at <= (SELECT now_micros()) ORDER BY sweep_at LIMIT $1`,
		db.Args{most}, func(r db.Record) error {
			var key relay.Key
			var micros int64
			err := r.Scan(&key, &micros)
			due, late = append(due, key), time.Duration(micros)*time.Microsecond
			return err
		})
	if err != nil {
		return 0, false, err
	}
	var step errgroup.Group // side by side, they share a commit
	for _, key := range due {
		step.Go(func() error { return m.expire(ctx, key) })
	}
	return late, len(due) == most, step.Wait()
}

// expire removes a mailbox or, if it has been used since, looks again at its new deadline.
func (m *Mailboxes) expire(ctx context.Context, key relay.Key) error {
	return m.db.Write(ctx, []db.Lock{mailboxLock(key)}, func(tx *db.Tx) error {
		row, err := loadMailbox(tx, key)
		switch {
		case err != nil || !row.found:
			return err
		case row.Live(tx.Now()):
			row.scheduleSweep(tx)
			return nil
		}
		return row.remove(tx)
	})
}
