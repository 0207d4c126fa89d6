package store

import (
	"context"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/queue"
)

// Backlogs implements [queue.Store]. It steps through the index from the
// oldest record of one lane to that of the next.
func (d Deliveries) Backlogs(ctx context.Context, app uuid.UUID) (backlogs []queue.Backlog, err error) {
	for key := ""; ; {
		var backlog queue.Backlog
		found, err := d.db.Get(ctx, `SELECT lane, created FROM deliveries WHERE app = $1 AND lane > $2 AND waiting ORDER BY lane, created LIMIT 1`,
			db.Args{app, key}, &key, &backlog.Oldest)
		if err != nil || !found {
			return backlogs, err
		}
		backlog.Lane = laneOf(app, key)
		if backlog.Depth, err = d.db.Counter(ctx, depthCounter(backlog.Lane)); err != nil {
			return nil, err
		}
		backlogs = append(backlogs, backlog)
	}
}

// SetFault implements [queue.Store].
func (d Deliveries) SetFault(ctx context.Context, lane queue.Lane, fault string) error {
	return d.db.Write(ctx, []db.Lock{db.Row("route", depthCounter(lane))}, func(tx *db.Tx) error {
		tx.Exec(`INSERT INTO route_conditions (app, lane, fault, noted) VALUES ($1, $2, $3, $4)
			ON CONFLICT (app, lane) DO UPDATE SET fault = excluded.fault, noted = excluded.noted`,
			db.Args{lane.App, laneKey(lane), fault, tx.Now()})
		return nil
	})
}

// Conditions implements [queue.Store].
func (d Deliveries) Conditions(ctx context.Context, app uuid.UUID) (map[queue.Lane]queue.Condition, error) {
	conditions := map[queue.Lane]queue.Condition{}
	err := d.db.Query(ctx, `SELECT lane, fault, noted FROM route_conditions WHERE app = $1`, db.Args{app}, func(row db.Record) error {
		var key string
		var condition queue.Condition
		err := row.Scan(&key, &condition.Fault, &condition.At)
		conditions[laneOf(app, key)] = condition
		return err
	})
	return conditions, err
}
