// Package store holds postern's SQL and migrations. It implements the small
// interfaces that the relay, the mail intake and the delivery queue declare,
// once for both databases.
package store

import (
	"context"
	"embed"
	"errors"
	"io/fs"

	"github.com/postern-relay/postern/internal/db"
)

//go:embed migrations
var migrations embed.FS

// Store is an open database with today's tables.
type Store struct{ db *db.DB }

// Open opens the store, creating or migrating it if need be.
func Open(ctx context.Context, options db.Options) (*Store, error) {
	s, err := open(ctx, options)
	if err != nil {
		return nil, err
	}
	interrupted, err := s.db.Counter(ctx, restoring)
	if interrupted != 0 {
		err = ErrHalfRestored
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func open(ctx context.Context, options db.Options) (*Store, error) {
	dialects, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	d, err := db.Open(ctx, options, dialects)
	if err != nil {
		return nil, err
	}
	return &Store{db: d}, nil
}

// Version returns the number of this postern's last migration.
func Version() int {
	entries, _ := migrations.ReadDir("migrations/sqlite") // embedded, and numbered from 1
	return len(entries)
}

// DB returns the database, for what concerns all tables alike, such as backups.
func (s *Store) DB() *db.DB { return s.db }

// Ready returns nil if the store takes writes.
func (s *Store) Ready(ctx context.Context) error { return s.db.Ready(ctx) }

// Close finishes the writes that are waiting and closes the store.
func (s *Store) Close() error { return s.db.Close() }
