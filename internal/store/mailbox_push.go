package store

import (
	"context"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/relay"
	"github.com/postern-relay/postern/internal/wire"
)

// Register implements [relay.Store].
func (m *Mailboxes) Register(ctx context.Context, a relay.Access, d wire.Direction, sealed []byte) error {
	hasRoom := m.db.HasRoom()
	return m.change(ctx, a, func(tx *db.Tx, _ *mailboxRow) error {
		switch {
		case sealed == nil:
			tx.Exec(`DELETE FROM push_registrations WHERE mailbox = $1 AND direction = $2`, db.Args{a.Key, d})
		case !hasRoom:
			return db.ErrFull
		default:
			tx.Exec(`INSERT INTO push_registrations (mailbox, direction, sealed) VALUES ($1, $2, $3)
				ON CONFLICT (mailbox, direction) DO UPDATE SET sealed = excluded.sealed`, db.Args{a.Key, d, sealed})
		}
		return nil
	})
}

// Registration implements [relay.Store].
func (m *Mailboxes) Registration(ctx context.Context, key relay.Key, d wire.Direction) (sealed []byte, err error) {
	_, err = m.db.Get(ctx, `SELECT sealed FROM push_registrations WHERE mailbox = $1 AND direction = $2`, db.Args{key, d}, &sealed)
	return sealed, err
}

// Retire implements [relay.Store].
func (m *Mailboxes) Retire(ctx context.Context, key relay.Key, d wire.Direction, sealed []byte) error {
	return m.db.Write(ctx, []db.Lock{mailboxLock(key)}, func(tx *db.Tx) error {
		tx.Exec(`DELETE FROM push_registrations WHERE mailbox = $1 AND direction = $2 AND sealed = $3`, db.Args{key, d, sealed})
		return nil
	})
}
