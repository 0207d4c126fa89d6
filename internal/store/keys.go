package store

import (
	"context"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/db"
)

// Keys is the store of API keys.
type Keys struct{ db *db.DB }

// Keys returns the API keys' part of the store.
func (s *Store) Keys() Keys { return Keys{s.db} }

const selectKeys = `SELECT id, digest, app, name, scopes, created, revoked FROM api_keys`

func keyFields(key *apikey.Key, digest *apikey.Digest) []any {
	return []any{&key.ID, digest, &key.App, &key.Name, &key.Scopes, &key.CreatedAt, &key.RevokedAt}
}

// Insert implements [apikey.Store].
func (k Keys) Insert(ctx context.Context, key apikey.Key, digest apikey.Digest) (apikey.Key, error) {
	err := k.db.Write(ctx, nil, func(tx *db.Tx) error {
		key.CreatedAt = tx.Now()
		tx.Exec(`INSERT INTO api_keys (id, digest, app, name, scopes, created) VALUES ($1, $2, $3, $4, $5, $6)`,
			db.Args{key.ID, digest, key.App, key.Name, key.Scopes, key.CreatedAt})
		return nil
	})
	return key, err
}

// Get implements [apikey.Store].
func (k Keys) Get(ctx context.Context, id string) (key apikey.Key, digest apikey.Digest, err error) {
	found, err := k.db.Get(ctx, selectKeys+` WHERE id = $1`, db.Args{id}, keyFields(&key, &digest)...)
	if err == nil && !found {
		err = apikey.ErrNotFound
	}
	return key, digest, err
}

// List implements [apikey.Store].
func (k Keys) List(ctx context.Context) (keys []apikey.Key, err error) {
	err = k.db.Query(ctx, selectKeys+` ORDER BY created, id`, nil, func(row db.Record) error {
		keys = append(keys, apikey.Key{})
		return row.Scan(keyFields(&keys[len(keys)-1], new(apikey.Digest))...)
	})
	return keys, err
}

// Revoke implements [apikey.Store].
func (k Keys) Revoke(ctx context.Context, id string) error {
	return k.db.Write(ctx, []db.Lock{db.Row("key", id)}, func(tx *db.Tx) error {
		tx.Exec(`UPDATE api_keys SET revoked = $2 WHERE id = $1 AND revoked IS NULL`, db.Args{id, tx.Now()})
		return nil
	})
}
