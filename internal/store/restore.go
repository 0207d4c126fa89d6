package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern-relay/postern/internal/db"
)

// restoring names a counter that is set while the tables hold part of a backup.
const restoring = "restoring"

var (
	// ErrHalfRestored reports a store whose restore was interrupted.
	ErrHalfRestored = errors.New(`a restore into this store did not finish; run "postern restore" again`)

	// ErrNotEmpty reports a store that a restore would overwrite.
	ErrNotEmpty = errors.New("the store is not empty")
)

// Restore opens an empty store and has fill load it. Until fill has succeeded,
// [Open] refuses the store, and another Restore starts over.
func Restore(ctx context.Context, options db.Options, fill func(*Store) error) (err error) {
	s, err := open(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.beginRestore(ctx); err != nil {
		return err
	}
	if err := fill(s); err != nil {
		return err
	}
	return s.db.Write(ctx, nil, func(tx *db.Tx) error {
		tx.Exec(`DELETE FROM counters WHERE name = $1`, db.Args{restoring})
		return nil
	})
}

func (s *Store) beginRestore(ctx context.Context) error {
	tables, err := s.db.Tables(ctx)
	if err != nil {
		return err
	}
	return s.db.Write(ctx, []db.Lock{db.Row(restoring, "")}, func(tx *db.Tx) error {
		interrupted, err := tx.Counter(restoring)
		if err != nil {
			return err
		}
		for _, table := range tables {
			if interrupted != 0 || table.Name == "counters" {
				continue
			}
			if found, err := tx.Get(`SELECT 1 FROM `+table.Name+` LIMIT 1`, nil, new(int)); err != nil {
				return err
			} else if found {
				return fmt.Errorf("%w: it has %s", ErrNotEmpty, table.Name)
			}
		}
		empty := `DELETE FROM `
		if s.db.Postgres() {
			empty = `TRUNCATE ` // a DELETE of that much would time out
		}
		for _, table := range tables {
			tx.Exec(empty+table.Name, nil)
		}
		tx.Add(restoring, 1)
		return nil
	})
}
