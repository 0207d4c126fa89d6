package store

import (
	"context"
	"time"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/queue"
)

const (
	// Without the cast, SQLite would plan the statement anew for each limit that is bound.
	dueDeliveries   = ` FROM deliveries WHERE app = $1 AND lane = $2 AND due <= $3 ORDER BY due LIMIT CAST($4 AS BIGINT)`
	leaseDeliveries = `UPDATE deliveries SET fence = fence + 1, started = coalesce(started, $3), due = `
)

// Claim implements [queue.Leases].
func (d Deliveries) Claim(ctx context.Context, lane queue.Lane, limit int, term time.Duration) (claimed []*queue.Record, idle time.Duration, err error) {
	lease := leaseOneByOne
	if d.db.Postgres() {
		lease = leaseAtOnce
	}
	err = d.db.Write(ctx, nil, func(tx *db.Tx) (err error) {
		now, next := tx.Now(), tx.Now().Add(term)
		if claimed, err = lease(tx, db.Args{lane.App, laneKey(lane), now, limit}, next); err != nil {
			return err
		}
		for _, r := range claimed {
			r.Abandoned = r.Started.UnixMicro() != now.UnixMicro()
		}
		if idle = 0; len(claimed) == limit {
			return nil
		}
		_, err = tx.Get(`SELECT due FROM deliveries WHERE app = $1 AND lane = $2 AND due < $3 ORDER BY due LIMIT 1`,
			db.Args{lane.App, laneKey(lane), next}, &next)
		idle = next.Sub(now)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return claimed, idle, nil
}

// leaseAtOnce is one statement, so that nothing comes between finding a record
// and leasing it. An array of row addresses leaves the planner no slow join.
func leaseAtOnce(tx *db.Tx, due db.Args, until time.Time) (leased []*queue.Record, err error) {
	err = tx.Query(leaseDeliveries+`$5 WHERE ctid = ANY (ARRAY(SELECT ctid`+dueDeliveries+` FOR UPDATE SKIP LOCKED)) RETURNING `+deliveryColumns,
		append(due, until), collectDeliveries(&leased))
	return leased, err
}

// leaseOneByOne suits SQLite, which runs one operation at a time, and builds
// temporary tables for a statement that does it all.
func leaseOneByOne(tx *db.Tx, due db.Args, until time.Time) (leased []*queue.Record, err error) {
	err = tx.Query(`SELECT `+deliveryColumns+dueDeliveries, due, collectDeliveries(&leased))
	for _, r := range leased {
		tx.Exec(leaseDeliveries+`$4 WHERE message = $1 AND id = $2`, db.Args{r.Message[:], r.ID[:], tx.Now(), until})
		if r.Fence, r.Due = r.Fence+1, until; r.Started.IsZero() {
			r.Started = tx.Now()
		}
	}
	return leased, err
}
