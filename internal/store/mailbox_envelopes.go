package store

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/relay"
	"github.com/postern-relay/postern/internal/wire"
)

// Above this size, staging an envelope costs far more than a look at its mailbox.
const previewSize = 16 << 10

// Put implements [relay.Store].
func (m *Mailboxes) Put(ctx context.Context, u relay.Upload, limits *relay.Limits) error {
	if hasRoom := m.db.HasRoom(); !hasRoom || len(u.Envelope) > previewSize && !m.db.Postgres() {
		if err := m.preview(ctx, u, limits); err != nil {
			return err
		}
		if !hasRoom {
			return relay.ErrFull
		}
	}
	staged, err := m.db.Stage(ctx, u.Envelope)
	if err != nil {
		return relayError(err)
	}
	defer staged.Release()

	account := accountOf(u.Key)
	appBytes, senderBytes := account.bytes(), account.sender(u.Sender)
	return relayError(m.db.Write(ctx, []db.Lock{mailboxLock(u.Key), account.lock()}, func(tx *db.Tx) error {
		row, err := loadMailbox(tx, u.Key)
		if err != nil {
			return err
		}
		var used relay.Usage
		if used.AppBytes, err = tx.Counter(appBytes); err != nil {
			return err
		}
		// No address can have more than the whole app, which saves reading its total.
		if limits.AddressBytes > 0 && used.AppBytes+relay.Charge(len(u.Envelope)) > limits.AddressBytes {
			if used.AddressBytes, err = tx.Counter(senderBytes); err != nil {
				return err
			}
		}
		if err := row.Accept(u, used, limits, tx.Now()); err != nil {
			return err
		}
		tx.Exec(`INSERT INTO envelopes (mailbox, direction, sequence, sender, size, extent, body) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			db.Args{row.Key[:], int64(u.Direction), storedSequence(u.Sequence), u.Sender, staged.Size(), staged.Extent(), staged.Inline()})
		row.save(tx)
		tx.Add(appBytes, relay.Charge(len(u.Envelope)))
		tx.Add(senderBytes, relay.Charge(len(u.Envelope)))
		tx.Notify(relayTopic, row.StoredEvent(u.Header))
		return nil
	}))
}

// preview returns the refusal that the mailbox has for u as things stand. It
// keeps a sender who retries at a full mailbox from writing to the disk, and
// tells one who retries at a full disk that the first attempt was stored.
func (m *Mailboxes) preview(ctx context.Context, u relay.Upload, limits *relay.Limits) error {
	box, now, err := m.Mailbox(ctx, u.Key)
	if err != nil {
		return err
	}
	return box.Accept(u, relay.Usage{}, limits, now)
}

// Fetch implements [relay.Store]. It is one statement, and so sees one moment.
func (m *Mailboxes) Fetch(ctx context.Context, a relay.Access, d wire.Direction, after uint64, limit int) (relay.Page, error) {
	var (
		box           relay.Mailbox
		now           time.Time
		p2c, c2p, seq int64
		body          db.Body
		page          = relay.Page{Envelopes: make([]relay.Envelope, 0, limit)}
	)
	columns := []any{&box.Digest, &box.Claimed, &box.Expires, &now, &p2c, &c2p, &seq, &body.Size, &body.Extent, &body.Inline}
	err := m.db.Query(ctx, `
		SELECT m.digest, m.claimed_at, m.expires_at, now_micros(), m.p2c_last, m.c2p_last,
			e.sequence, e.size, e.extent, CASE WHEN e.size <= $5 THEN e.body END
		FROM mailboxes m LEFT JOIN envelopes e ON e.mailbox = m.id AND e.direction = $2 AND e.sequence > $3
		WHERE m.id = $1 ORDER BY e.sequence LIMIT $4`,
		db.Args{a.Key[:], int64(d), storedSequence(after), int64(limit + 1), int64(relay.LoadedSize)},
		func(r db.Record) error {
			if page.More = len(page.Envelopes) == limit; page.More {
				return nil
			}
			if err := r.Scan(columns...); err != nil || body.Size == 0 {
				return err
			}
			e := relay.Envelope{Size: int(body.Size), Data: body.Inline, Streamed: body.Extent != 0}
			if e.Data == nil {
				e.Open = m.opener(a.Key, box.Claimed, d, seq, body)
			}
			page.Envelopes = append(page.Envelopes, e)
			return nil
		})
	if err == nil {
		err = box.Authorize(a, now)
	}
	if err != nil {
		return relay.Page{}, err
	}
	box.P2C.Last, box.C2P.Last = loadedSequence(p2c), loadedSequence(c2p)
	page.Last = box.Queue(d).Last
	return page, nil
}

func (m *Mailboxes) opener(key relay.Key, claimed time.Time, d wire.Direction, sequence int64, body db.Body) func(context.Context) (io.ReadCloser, error) {
	return func(ctx context.Context) (io.ReadCloser, error) {
		if body.Extent != 0 {
			source, err := m.db.OpenBody(body)
			return source, relayError(err)
		}
		// A later mailbox of the same name may have used the sequence again.
		var data []byte
		found, err := m.db.Get(ctx, `SELECT e.body FROM mailboxes m JOIN envelopes e ON e.mailbox = m.id
			WHERE m.id = $1 AND m.claimed_at = $2 AND e.direction = $3 AND e.sequence = $4`,
			db.Args{key[:], claimed, int64(d), sequence}, &data)
		if err == nil && !found {
			err = relay.ErrPruned
		}
		return io.NopCloser(bytes.NewReader(data)), err
	}
}

// Prune implements [relay.Store].
func (m *Mailboxes) Prune(ctx context.Context, a relay.Access, d wire.Direction, through uint64) error {
	return m.change(ctx, a, func(tx *db.Tx, row *mailboxRow) error {
		if row.Queue(d).Waiting == 0 {
			return nil
		}
		count, charge, err := row.deleteEnvelopes(tx,
			`DELETE FROM envelopes WHERE mailbox = $1 AND direction = $2 AND sequence <= $3 RETURNING sender, size`,
			db.Args{row.Key[:], int64(d), storedSequence(through)})
		if err == nil && count > 0 {
			row.Release(d, count, charge)
			row.save(tx)
		}
		return err
	})
}

// deleteEnvelopes runs a statement that returns each one's sender and size,
// and gives their bytes back to the senders and the app.
func (r *mailboxRow) deleteEnvelopes(tx *db.Tx, sql string, args db.Args) (count int, charge int64, err error) {
	var sender, size int64
	refunds := map[int64]int64{}
	err = tx.Query(sql, args, func(record db.Record) error {
		err := record.Scan(&sender, &size)
		refunds[sender] += relay.Charge(int(size))
		count++
		return err
	})
	account := accountOf(r.Key)
	for sender, refund := range refunds {
		tx.Add(account.sender(sender), -refund)
		charge += refund
	}
	tx.Add(account.bytes(), -charge)
	return count, charge, err
}
