package store

import (
	"context"
	"math"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/search"
)

const (
	selectSummaries = `SELECT id, status, received, size, subject, sender, recipients, others FROM messages WHERE app = $1`

	listAll = selectSummaries + ` AND tick >= $2 AND (tick, id) < ($3, $4) ORDER BY tick DESC, id DESC LIMIT $5`

	// Given status = $6, PostgreSQL may walk the primary key in the hope that
	// the status is common. Only the right index has this order.
	listByStatus = selectSummaries + ` AND (status, tick) >= ($6, $2) AND (status, tick, id) < ($6, $3, $4)
		ORDER BY status DESC, tick DESC, id DESC LIMIT $5`

	// scanRows is how many messages a search reads at once where there is no index.
	scanRows = 512
)

// A listing gathers one page of messages, newest first.
type listing struct {
	db       *db.DB
	app      uuid.UUID
	status   mail.Status
	prefixes search.Prefixes
	limit    int

	before  mail.ID // all from this one up has been looked at
	found   []mail.Summary
	scratch [2][]mail.Tick
}

// List returns the messages that the query selects.
func (s Messages) List(ctx context.Context, app uuid.UUID, q mail.Query) ([]mail.Summary, error) {
	l := &listing{db: s.db, app: app, status: q.Status, prefixes: search.Parse(q.Text), limit: q.Limit, before: q.Before, found: []mail.Summary{}}
	if l.before == (mail.ID{}) {
		l.before = uuid.Max
	}
	if q.Text == "" {
		err := l.scan(ctx, 0, l.limit)
		return l.found, err
	}
	if len(l.prefixes) == 0 { // no word starts with punctuation
		return l.found, nil
	}
	unindexed, err := s.oldestInBacklog(ctx, app)
	if err == nil && unindexed != math.MaxInt64 {
		err = l.scan(ctx, unindexed, scanRows)
	}
	if err == nil && !l.full() {
		err = l.searchSegments(ctx, min(unindexed-1, mail.TickOf(l.before)))
	}
	return l.found, err
}

func (l *listing) full() bool { return len(l.found) >= l.limit }

// scan reads the messages themselves, down to a tick, so many rows at a time.
func (l *listing) scan(ctx context.Context, oldest mail.Tick, rows int) error {
	for read := rows; read == rows && !l.full(); {
		sql, args := listAll, db.Args{l.app, oldest, mail.TickOf(l.before), l.before, rows}
		if l.status != "" {
			sql, args = listByStatus, append(args, l.status)
		}
		read = 0
		err := l.db.Query(ctx, sql, args, func(row db.Record) error {
			read++
			return l.consider(row)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// consider takes a row of selectSummaries if it matches.
func (l *listing) consider(row db.Record) error {
	if l.full() {
		return nil
	}
	var m mail.Summary
	var text messageText
	if err := row.Scan(&m.ID, &m.Status, &m.ReceivedAt, &m.Size, &text.subject, &text.sender, &text.recipients, &text.others); err != nil {
		return err
	}
	l.before = m.ID
	if l.prefixes.Match(text.String()) {
		m.Subject, m.Envelope = text.subject, mail.Envelope{From: text.sender, To: splitLines(text.recipients)}
		l.found = append(l.found, m)
	}
	return nil
}
