package store

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/postern-relay/postern/internal/db"
)

// sessionsPerKey bounds what the holder of one key can make the store keep.
const sessionsPerKey = 100

// Sessions is the store of sign-ins to the console. Each is known by the digest of its cookie.
type Sessions struct{ db *db.DB }

// Sessions returns the sign-ins' part of the store.
func (s *Store) Sessions() Sessions { return Sessions{s.db} }

// Begin records a sign-in, and forgets the key's oldest if it has too many. It
// may use the disk's reserve, as a full disk is a reason to sign in.
func (s Sessions) Begin(ctx context.Context, digest [sha256.Size]byte, keyID string, term time.Duration) error {
	return s.db.Write(ctx, []db.Lock{db.Row("key", keyID)}, func(tx *db.Tx) error {
		tx.Exec(`DELETE FROM sessions WHERE api_key = $1 AND digest NOT IN
			(SELECT digest FROM sessions WHERE api_key = $1 AND expires > $2 ORDER BY expires DESC LIMIT $3)`,
			db.Args{keyID, tx.Now(), sessionsPerKey - 1})
		tx.Exec(`INSERT INTO sessions (digest, api_key, expires) VALUES ($1, $2, $3)`, db.Args{digest, keyID, tx.Now().Add(term)})
		return nil
	})
}

// KeyID returns the id of the key that signed in, or "" if the session is over.
func (s Sessions) KeyID(ctx context.Context, digest [sha256.Size]byte) (id string, err error) {
	_, err = s.db.Get(ctx, `SELECT api_key FROM sessions WHERE digest = $1 AND expires > now_micros()`, db.Args{digest}, &id)
	return id, err
}

// End forgets a sign-in.
func (s Sessions) End(ctx context.Context, digest [sha256.Size]byte) error {
	return s.db.Write(ctx, nil, func(tx *db.Tx) error {
		tx.Exec(`DELETE FROM sessions WHERE digest = $1`, db.Args{digest})
		return nil
	})
}
