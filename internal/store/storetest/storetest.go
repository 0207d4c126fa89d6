// Package storetest opens empty stores for tests.
package storetest

import (
	"testing"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/store"
	"github.com/postern-relay/postern/internal/testenv"
)

// Run runs the test on an empty store of each kind.
func Run(t *testing.T, test func(*testing.T, *store.Store)) {
	t.Run("sqlite", func(t *testing.T) { test(t, Open(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, OpenWith(t, db.Options{URL: testenv.Postgres(t)})) })
}

// Open returns an empty SQLite store. It works under testing/synctest.
func Open(t testing.TB) *store.Store {
	t.Helper()
	return OpenWith(t, db.Options{Dir: t.TempDir()})
}

// OpenWith opens a store that is closed when the test ends. Opening one
// PostgreSQL URL twice gives two nodes.
func OpenWith(t testing.TB, options db.Options) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}
