package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/relay"
)

// safeDistance is more than the puts that eight nodes have in flight, with the
// default memory. Further than that from a cap, they need not take turns.
const safeDistance = 512 << 20

// Above this size, SQLite has synced an envelope before its mailbox can refuse it.
const previewSize = 16 << 10

var errNearCap = errors.New("too close to a cap to go on without the app's lock")

// Put implements [relay.Store].
func (m *Mailboxes) Put(ctx context.Context, u relay.Upload, limits *relay.Limits) error {
	err := m.put(ctx, u, limits)
	if err != nil {
		m.refused.add(u.Sender)
	}
	return relayError(err)
}

func (m *Mailboxes) put(ctx context.Context, u relay.Upload, limits *relay.Limits) error {
	costly := len(u.Envelope) > previewSize && !m.db.Postgres()
	if hasRoom := m.db.HasRoom(); !hasRoom || costly && m.refused.has(u.Sender) {
		if err := m.preview(ctx, u, limits); err != nil {
			return err
		}
		if !hasRoom {
			return db.ErrFull
		}
	}
	staged, err := m.db.Stage(ctx, u.Envelope)
	if err != nil {
		return err
	}
	defer staged.Release()

	alone := !m.db.Postgres() || nearCap(relay.Usage{}, limits)
	if err = m.insert(ctx, u, staged, limits, alone); errors.Is(err, errNearCap) {
		err = m.insert(ctx, u, staged, limits, true)
	}
	return err
}

// insert stores the envelope. If alone, no other put of the app runs meanwhile on any node.
func (m *Mailboxes) insert(ctx context.Context, u relay.Upload, body db.Staged, limits *relay.Limits, alone bool) error {
	account := accountOf(u.Key)
	counters := account.byteCounters(u.Sender)
	locks := append(make([]db.Lock, 0, 2), mailboxLock(u.Key))
	if alone {
		locks = append(locks, account.lock())
	}
	return m.db.Write(ctx, locks, func(tx *db.Tx) error {
		row, err := loadMailbox(tx, u.Key)
		if err != nil {
			return err
		}
		used, err := counters.read(tx.Counter, limits)
		if err != nil {
			return err
		}
		if !alone && nearCap(used, limits) {
			return errNearCap
		}
		if err := row.Accept(u, used, limits, tx.Now()); err != nil {
			return err
		}
		tx.Exec(`INSERT INTO envelopes (mailbox, direction, sequence, sender, size, extent, body) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			db.Args{row.Key[:], int64(u.Direction), storedSequence(u.Sequence), u.Sender, body.Size(), body.Extent(), body.Inline()})
		row.save(tx)
		counters.add(tx, relay.Charge(len(u.Envelope)))
		tx.Notify(relayTopic, row.StoredEvent(u.Header))
		return nil
	})
}

func nearCap(used relay.Usage, limits *relay.Limits) bool {
	return limits.Admit(used, safeDistance) != nil
}

// preview returns the refusal that u would get as things stand. It keeps a
// sender who retries at a full mailbox from writing each attempt to the disk,
// and tells one who retries at a full disk that the first attempt was stored.
func (m *Mailboxes) preview(ctx context.Context, u relay.Upload, limits *relay.Limits) error {
	box, now, err := m.Mailbox(ctx, u.Key)
	if err != nil {
		return err
	}
	read := func(name string) (int64, error) { return m.db.Counter(ctx, name) }
	used, err := accountOf(u.Key).byteCounters(u.Sender).read(read, limits)
	if err != nil {
		return err
	}
	return box.Accept(u, used, limits, now)
}

// recentSenders is a set that forgets each member after a few seconds.
// Senders share its slots, so it may also name one that was never added.
type recentSenders struct{ until [1024]atomic.Int64 }

func (r *recentSenders) slot(sender int64) *atomic.Int64 {
	return &r.until[sender%int64(len(r.until))]
}

func (r *recentSenders) add(sender int64)      { r.slot(sender).Store(time.Now().Unix() + 5) }
func (r *recentSenders) has(sender int64) bool { return time.Now().Unix() < r.slot(sender).Load() }
