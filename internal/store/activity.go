package store

import (
	"context"

	"github.com/postern-relay/postern/internal/db"
)

const activityTopic = "activity"

// Activity carries the nodes' reports of what they have counted. Nothing is stored.
type Activity struct{ db *db.DB }

// Activity returns the channel for those reports.
func (s *Store) Activity() Activity { return Activity{s.db} }

// Publish sends a report to every node, this one too.
func (a Activity) Publish(ctx context.Context, report []byte) error {
	return a.db.Publish(ctx, activityTopic, report)
}

// Subscribe has receive called with each report. It must not block.
func (a Activity) Subscribe(receive func(report []byte)) (cancel func()) {
	return a.db.Subscribe(activityTopic, receive, nil)
}
