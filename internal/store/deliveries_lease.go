package store

import (
	"context"
	"slices"
	"time"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/queue"
)

const (
	leaseDeliveries = `UPDATE deliveries SET fence = fence + 1, due = $5, started = coalesce(started, $3) WHERE `
	dueDeliveries   = ` FROM deliveries WHERE app = $1 AND lane = $2 AND due <= $3 ORDER BY due LIMIT $4`

	claimSQLite = leaseDeliveries + `(message, id) IN (SELECT message, id` + dueDeliveries + `) RETURNING ` + deliveryColumns
	// An array of row addresses leaves the planner no slow way to join them.
	claimPostgres = leaseDeliveries + `ctid = ANY (ARRAY(SELECT ctid` + dueDeliveries + ` FOR UPDATE SKIP LOCKED)) RETURNING ` + deliveryColumns
)

// Claim implements [queue.Leases].
func (d Deliveries) Claim(ctx context.Context, lane queue.Lane, limit int, term time.Duration) (claimed []*queue.Record, idle time.Duration, err error) {
	claim := claimSQLite
	if d.db.Postgres() {
		claim = claimPostgres
	}
	err = d.db.Write(ctx, nil, func(tx *db.Tx) error {
		now := tx.Now()
		claimed, idle = nil, 0
		if err := tx.Query(claim, db.Args{lane.App, laneKey(lane), now, limit, now.Add(term)}, collectDeliveries(&claimed)); err != nil {
			return err
		}
		for _, r := range claimed {
			r.Abandoned = r.Started.UnixMicro() != now.UnixMicro()
		}
		if len(claimed) == limit {
			return nil
		}
		next := now.Add(term)
		_, err := tx.Get(`SELECT due FROM deliveries WHERE app = $1 AND lane = $2 AND due < $3 ORDER BY due LIMIT 1`,
			db.Args{lane.App, laneKey(lane), next}, &next)
		idle = next.Sub(now)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return claimed, idle, nil
}

// Renew implements [queue.Leases].
func (d Deliveries) Renew(ctx context.Context, claimed *queue.Record, term time.Duration) error {
	return d.Mark(ctx, claimed, term, nil)
}

// Mark implements [queue.Leases].
func (d Deliveries) Mark(ctx context.Context, claimed *queue.Record, term time.Duration, marker []queue.Finding) error {
	text := markerText(marker)
	return d.underLease(ctx, claimed, func(tx *db.Tx) (bool, error) {
		return tx.Get(`UPDATE deliveries SET due = $4, marker = coalesce($5, marker) WHERE message = $1 AND id = $2 AND fence = $3 RETURNING 1`,
			db.Args{claimed.Message, claimed.ID, claimed.Fence, tx.Now().Add(term), text}, new(int))
	})
}

// Finish implements [queue.Leases].
func (d Deliveries) Finish(ctx context.Context, claimed *queue.Record, conclude func(*queue.Record, time.Time) []*queue.Record) error {
	ofMail := claimed.Task == queue.TaskMail
	read, args := selectMailDeliveries, db.Args{claimed.Message, claimed.App}
	if !ofMail {
		read, args = selectDeliveries+` AND id = $3`, append(args, claimed.ID)
	}
	return d.underLease(ctx, claimed, func(tx *db.Tx) (bool, error) {
		var records, events []*queue.Record
		if err := tx.Query(read, args, collectDeliveries(&records)); err != nil {
			return false, err
		}
		i := slices.IndexFunc(records, func(r *queue.Record) bool { return r.ID == claimed.ID && r.Fence == claimed.Fence })
		if i < 0 {
			return false, nil
		}
		stored := records[i]
		written, err := rewriteDelivery(tx, stored, func() bool {
			events = conclude(stored, tx.Now())
			return ofMail || stored.Waiting()
		})
		if !written {
			return false, err
		}
		for _, event := range events {
			insertDelivery(tx, event)
		}
		if ofMail && !stored.Waiting() { // until then the message is queued
			settleDeliveries(tx, records)
		}
		return true, nil
	})
}

// underLease runs a write that reports whether the claimed record's fence still stood.
func (d Deliveries) underLease(ctx context.Context, claimed *queue.Record, write func(*db.Tx) (bool, error)) error {
	var held bool
	err := d.db.Write(ctx, []db.Lock{messageLock(claimed.Message)}, func(tx *db.Tx) (err error) {
		held, err = write(tx)
		return err
	})
	if err == nil && !held {
		return queue.ErrLeaseLost
	}
	return err
}

// Recover implements [queue.Leases]. Only one server can have an SQLite store open.
func (d Deliveries) Recover(ctx context.Context, lane queue.Lane, term time.Duration) error {
	if d.db.Postgres() {
		return nil
	}
	return d.db.Write(ctx, nil, func(tx *db.Tx) error {
		tx.Exec(`UPDATE deliveries SET due = $3 WHERE app = $1 AND lane = $2 AND due > $3 AND due <= $4 AND started IS NOT NULL`,
			db.Args{lane.App, laneKey(lane), tx.Now(), tx.Now().Add(term)})
		return nil
	})
}

// Recheck implements [queue.Store].
func (d Deliveries) Recheck(ctx context.Context, lane queue.Lane) error {
	return d.db.Write(ctx, nil, func(tx *db.Tx) error {
		tx.Exec(`UPDATE deliveries SET due = $3 WHERE app = $1 AND lane = $2 AND due > $3 AND started IS NULL AND task = 'mail'`,
			db.Args{lane.App, laneKey(lane), tx.Now()})
		return nil
	})
}
