package retention

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/mail"
)

const (
	keepFailed = 30 * 24 * time.Hour

	// maxBatch bounds the locks and the time of one commit.
	maxBatch = 512
)

// An expiry erases messages in batches. While it is behind, each batch grows by
// what the app has taken in since the last, so that no load can outrun it.
type expiry struct {
	*Sweeper
	arrived map[uuid.UUID]int64 // the day's count at the last batch, for the apps that are behind
}

func (e *expiry) step(ctx context.Context, app App) (more bool, err error) {
	limit := messageBatch
	before, behind := e.arrived[app.ID]
	delete(e.arrived, app.ID)
	usage, err := e.store.Usage(ctx, app.ID)
	if err != nil {
		return false, err
	}
	if behind && usage.Today > before {
		limit = min(limit+int(usage.Today-before), maxBatch)
	}
	for status, age := range map[mail.Status]time.Duration{
		mail.Stored:    app.Keep,
		mail.Delivered: app.Keep,
		mail.Failed:    max(app.Keep, keepFailed),
	} {
		due, err := e.store.Expire(ctx, app.ID, status, age, limit)
		if err != nil {
			return false, err
		}
		e.expired.WithLabelValues(app.Name).Add(float64(due))
		more = more || due == limit
	}
	if more {
		e.arrived[app.ID] = usage.Today
	}
	e.stored.WithLabelValues(app.Name).Set(float64(usage.Bytes))
	return more, nil
}
