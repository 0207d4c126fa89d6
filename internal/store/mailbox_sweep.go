package store

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/relay"
)

// The subquery lets SQLite read the clock once, and use the index.
const dueMailboxes = ` FROM mailboxes WHERE sweep_at <= (SELECT now_micros())`

// Due implements [relay.Store].
func (m *Mailboxes) Due(ctx context.Context) (count int, err error) {
	_, err = m.db.Get(ctx, `SELECT count(*)`+dueMailboxes, nil, &count)
	return count, err
}

// Sweep implements [relay.Store].
func (m *Mailboxes) Sweep(ctx context.Context, most int) error {
	var due []relay.Key
	err := m.db.Query(ctx, `SELECT id`+dueMailboxes+` ORDER BY sweep_at LIMIT $1`, db.Args{most}, func(r db.Record) error {
		due = append(due, relay.Key{})
		return r.Scan(&due[len(due)-1])
	})
	if err != nil {
		return err
	}
	var step errgroup.Group // side by side, they share a commit
	for _, key := range due {
		step.Go(func() error { return m.expire(ctx, key) })
	}
	return step.Wait()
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
