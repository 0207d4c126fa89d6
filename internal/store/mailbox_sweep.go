package store

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/relay"
)

// Each step of a sweep is small, so that the requests sharing its commit hardly notice.
const (
	mailboxesPerStep = 32
	countersPerStep  = 128
)

// Sweep implements [relay.Store]. Calls on one Mailboxes must not overlap;
// those of several nodes may.
func (m *Mailboxes) Sweep(ctx context.Context) error {
	for {
		var due []relay.Key
		err := m.db.Query(ctx, `SELECT id FROM mailboxes WHERE sweep_at <= (SELECT now_micros()) ORDER BY sweep_at LIMIT $1`,
			db.Args{mailboxesPerStep}, func(r db.Record) error {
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
		if err := step.Wait(); err != nil {
			return err
		}
		if len(due) < mailboxesPerStep {
			return m.forgetSenders(ctx)
		}
	}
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

// forgetSenders looks at the next few senders' counters, and deletes those with nothing waiting.
func (m *Mailboxes) forgetSenders(ctx context.Context) error {
	var idle []string
	var locks []db.Lock
	seen, last := 0, ""
	err := m.db.Query(ctx, `SELECT name, CAST(sum(value) AS BIGINT) FROM counters WHERE name > $1 GROUP BY name ORDER BY name LIMIT $2`,
		db.Args{m.tidied, countersPerStep}, func(r db.Record) error {
			var total int64
			err := r.Scan(&last, &total)
			seen++
			if rest, ok := strings.CutPrefix(last, senderCounterPrefix); ok && total == 0 {
				app, _, _ := strings.Cut(rest, "_")
				idle, locks = append(idle, last), append(locks, appAccount(app).lock())
			}
			return err
		})
	if m.tidied = last; seen < countersPerStep {
		m.tidied = ""
	}
	if err != nil || len(idle) == 0 {
		return err
	}
	// The app's lock keeps puts out, and a total of zero leaves nothing to refund.
	return m.db.Write(ctx, locks, func(tx *db.Tx) error {
		for _, name := range idle {
			tx.Exec(`DELETE FROM counters WHERE name = $1 AND (SELECT sum(value) FROM counters WHERE name = $1) = 0`, db.Args{name})
		}
		return nil
	})
}
