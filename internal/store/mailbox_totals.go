package store

import (
	"context"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/relay"
	"github.com/postern-relay/postern/internal/wire"
)

// Totals returns how many mailboxes an app has, and how many bytes wait in them.
func (m *Mailboxes) Totals(ctx context.Context, app uuid.UUID) (mailboxes, bytes int64, err error) {
	account := accountOf(relay.NewKey(app, wire.MailboxID{}))
	if mailboxes, err = m.db.Counter(ctx, account.mailboxes()); err != nil {
		return 0, 0, err
	}
	bytes, err = m.db.Counter(ctx, account.byteCounters(0).app)
	return mailboxes, bytes, err
}
