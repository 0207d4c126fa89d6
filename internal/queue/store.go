package queue

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/mail"
)

// ErrLeaseLost means that a record has been deleted, or has passed to another
// worker, since it was claimed. Nothing was written.
var ErrLeaseLost = errors.New("the delivery was cancelled or taken over")

// A Store keeps the queue. Its clock is the only one that times leases, and
// every method that writes returns after the commit.
type Store interface {
	Leases

	// Watch calls wake when a lane gains work on any node, and missed when
	// such calls may have been lost. Neither may block.
	Watch(wake func(Lane), missed func()) (cancel func())
	// Recheck makes a lane's waiting records due now.
	Recheck(ctx context.Context, lane Lane) error
	// SetFault notes why a lane is down or, with "", that it works.
	SetFault(ctx context.Context, lane Lane, fault string) error

	// Records returns the mail deliveries of one message.
	Records(ctx context.Context, app uuid.UUID, message mail.ID) ([]*Record, error)
	// Backlogs returns the app's lanes that have records waiting, in time that
	// does not grow with their number.
	Backlogs(ctx context.Context, app uuid.UUID) ([]Backlog, error)
	// Conditions returns what SetFault last noted for each lane of an app.
	Conditions(ctx context.Context, app uuid.UUID) (map[Lane]Condition, error)
}

// Leases hand each record to one worker at a time. The methods that take a
// claimed record return [ErrLeaseLost] unless its fence is still the stored one.
type Leases interface {
	// Claim leases at most limit due records, and opens an attempt on each that
	// has none open. If there were fewer, idle is the time until the next is
	// due, or term if that is sooner.
	Claim(ctx context.Context, lane Lane, limit int, term time.Duration) (claimed []*Record, idle time.Duration, err error)
	// Renew starts a lease's term afresh.
	Renew(ctx context.Context, claimed *Record, term time.Duration) error
	// Mark renews a lease and replaces the record's marker.
	Mark(ctx context.Context, claimed *Record, term time.Duration, marker []Finding) error
	// Finish applies conclude to the stored record, which may run more than
	// once. In the same transaction it updates the message's status and queues
	// the events that conclude returns.
	Finish(ctx context.Context, claimed *Record, conclude func(stored *Record, now time.Time) (events []*Record)) error
	// Recover is called as the process starts. A store that serves one process
	// at a time ends the lane's leases, since their holder must be gone.
	Recover(ctx context.Context, lane Lane, term time.Duration) error
}

// Messages gives the content of deliveries.
type Messages interface {
	// Load returns a message and its bytes, which the caller then owns.
	Load(ctx context.Context, app uuid.UUID, id mail.ID) (mail.Record, []byte, error)
}

// A Backlog is what waits in a lane. A message counts once, however many of
// its recipients are waiting.
type Backlog struct {
	Lane
	Depth  int64
	Oldest time.Time // when the oldest was queued; zero if there is none
}

// A Condition is how a lane's latest attempts went, on whichever node.
type Condition struct {
	Fault string    // why it is down; empty if it works
	At    time.Time // zero if it has never been tried
}
