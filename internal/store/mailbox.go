package store

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/relay"
)

const relayTopic = "relay"

// Mailboxes implements [relay.Store].
type Mailboxes struct {
	db      *db.DB
	refused recentSenders
}

// Mailboxes returns the relay's part of the store.
func (s *Store) Mailboxes() *Mailboxes { return &Mailboxes{db: s.db} }

// Flipping the top bit maps unsigned sequences onto signed integers in order.
func storedSequence(sequence uint64) int64 { return int64(sequence) ^ math.MinInt64 }
func loadedSequence(stored int64) uint64   { return uint64(stored ^ math.MinInt64) }

func mailboxLock(key relay.Key) db.Lock { return db.Row("mailbox", key[:]) }

// A mailboxRow is a mailbox as it was read.
type mailboxRow struct {
	relay.Mailbox
	found    bool
	sweepAt  time.Time
	p2c, c2p int64 // the last sequences, as stored
}

const mailboxColumns = `digest, claimed_at, expires_at, sweep_at, bytes, p2c_last, p2c_waiting, c2p_last, c2p_waiting`

// columns returns where to scan mailboxColumns, and more. Call scanned afterwards.
func (r *mailboxRow) columns(more ...any) []any {
	return append([]any{&r.Digest, &r.Claimed, &r.Expires, &r.sweepAt, &r.Bytes, &r.p2c, &r.P2C.Waiting, &r.c2p, &r.C2P.Waiting}, more...)
}

func (r *mailboxRow) scanned(key relay.Key, found bool) {
	if r.found = found; found {
		r.Key, r.P2C.Last, r.C2P.Last = key, loadedSequence(r.p2c), loadedSequence(r.c2p)
	}
}

func loadMailbox(tx *db.Tx, key relay.Key) (*mailboxRow, error) {
	row := new(mailboxRow)
	found, err := tx.Get(`SELECT `+mailboxColumns+` FROM mailboxes WHERE id = $1`, db.Args{key[:]}, row.columns()...)
	row.scanned(key, found)
	return row, err
}

func (r *mailboxRow) save(tx *db.Tx) {
	tx.Exec(`UPDATE mailboxes SET expires_at = $2, bytes = $3, p2c_last = $4, p2c_waiting = $5, c2p_last = $6, c2p_waiting = $7 WHERE id = $1`,
		db.Args{r.Key[:], r.Expires.UnixMicro(), r.Bytes, storedSequence(r.P2C.Last), int64(r.P2C.Waiting), storedSequence(r.C2P.Last), int64(r.C2P.Waiting)})
	if r.Expires.Before(r.sweepAt) { // the app's idle time has been shortened
		r.scheduleSweep(tx)
	}
}

func (r *mailboxRow) scheduleSweep(tx *db.Tx) {
	tx.Exec(`UPDATE mailboxes SET sweep_at = expires_at WHERE id = $1`, db.Args{r.Key[:]})
}

// change runs fn on the mailbox, if the access opens it.
func (m *Mailboxes) change(ctx context.Context, a relay.Access, fn func(*db.Tx, *mailboxRow) error) error {
	return relayError(m.db.Write(ctx, []db.Lock{mailboxLock(a.Key)}, func(tx *db.Tx) error {
		row, err := loadMailbox(tx, a.Key)
		if err != nil {
			return err
		}
		if err := row.Authorize(a, tx.Now()); err != nil {
			return err
		}
		return fn(tx, row)
	}))
}

func relayError(err error) error {
	switch {
	case errors.Is(err, db.ErrFull):
		return relay.ErrFull
	case errors.Is(err, db.ErrErased):
		return relay.ErrPruned
	}
	return err
}

// Mailbox implements [relay.Store].
func (m *Mailboxes) Mailbox(ctx context.Context, key relay.Key) (relay.Mailbox, time.Time, error) {
	var row mailboxRow
	var now time.Time
	found, err := m.db.Get(ctx, `SELECT `+mailboxColumns+`, now_micros() FROM mailboxes WHERE id = $1`, db.Args{key[:]}, row.columns(&now)...)
	row.scanned(key, found)
	return row.Mailbox, now, err
}

// Claim implements [relay.Store].
func (m *Mailboxes) Claim(ctx context.Context, a relay.Access, limits *relay.Limits) (created bool, err error) {
	account, hasRoom := accountOf(a.Key), m.db.HasRoom()
	err = m.db.Write(ctx, []db.Lock{mailboxLock(a.Key), account.lock()}, func(tx *db.Tx) error {
		row, err := loadMailbox(tx, a.Key)
		if err != nil {
			return err
		}
		others, err := tx.Counter(account.mailboxes())
		if err != nil {
			return err
		}
		if row.found {
			others--
		}
		previous := *row
		created, err = row.Claim(a, others, limits, tx.Now())
		switch {
		case err != nil:
			return err
		case !created:
			row.save(tx)
			return nil
		case !hasRoom:
			return db.ErrFull
		case previous.found: // expired, and not yet swept
			if err := previous.remove(tx); err != nil {
				return err
			}
		}
		tx.Exec(`INSERT INTO mailboxes (id, `+mailboxColumns+`) VALUES ($1, $2, $3, $4, $4, 0, $5, 0, $5, 0)`,
			db.Args{a.Key[:], a.Digest[:], row.Claimed, row.Expires, storedSequence(0)})
		tx.Add(account.mailboxes(), 1)
		return nil
	})
	return created, relayError(err)
}

// Erase implements [relay.Store].
func (m *Mailboxes) Erase(ctx context.Context, a relay.Access) error {
	return m.change(ctx, a, func(tx *db.Tx, row *mailboxRow) error { return row.remove(tx) })
}

// remove deletes the mailbox and all that it holds.
func (r *mailboxRow) remove(tx *db.Tx) error {
	key := db.Args{r.Key[:]}
	if r.P2C.Waiting+r.C2P.Waiting > 0 {
		if _, _, err := r.deleteEnvelopes(tx, `mailbox = $1`, key); err != nil {
			return err
		}
	}
	tx.Exec(`DELETE FROM push_registrations WHERE mailbox = $1`, key)
	tx.Exec(`DELETE FROM mailboxes WHERE id = $1`, key)
	tx.Add(accountOf(r.Key).mailboxes(), -1)
	tx.Notify(relayTopic, r.EndedEvent(tx.Now()))
	return nil
}

// Publish implements [relay.Store].
func (m *Mailboxes) Publish(ctx context.Context, event []byte) error {
	return m.db.Publish(ctx, relayTopic, event)
}

// Subscribe implements [relay.Store].
func (m *Mailboxes) Subscribe(receive func(event []byte), missed func()) (cancel func()) {
	return m.db.Subscribe(relayTopic, receive, missed)
}

// Shared implements [relay.Store].
func (m *Mailboxes) Shared() bool { return m.db.Postgres() }
