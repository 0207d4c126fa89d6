package apikey

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/postern-relay/postern/internal/problem"
)

const (
	tokenPrefix = "postern_"
	idLength    = 12
	maxName     = 100

	cacheSize = 4096
	cacheTerm = time.Second
)

// ErrNotFound means that no key has the id.
var ErrNotFound = errors.New("no such API key")

// A Digest is the SHA-256 of a token.
type Digest = [sha256.Size]byte

// A Store keeps keys, revoked ones too.
type Store interface {
	// Insert adds a key, and returns it with its time of creation.
	Insert(ctx context.Context, key Key, digest Digest) (Key, error)
	// Get fails with [ErrNotFound].
	Get(ctx context.Context, id string) (Key, Digest, error)
	// List returns every app's keys, oldest first.
	List(ctx context.Context) ([]Key, error)
	// Revoke leaves a key that is already revoked as it is.
	Revoke(ctx context.Context, id string) error
}

// A Keyring is the keys of all apps.
type Keyring struct {
	store  Store
	recent *lru.Cache[Digest, sighting]
}

type sighting struct {
	key Key
	at  time.Time
}

// New returns the keyring kept in store.
func New(store Store) *Keyring {
	recent, _ := lru.New[Digest, sighting](cacheSize) // fails only for a size below one
	return &Keyring{store: store, recent: recent}
}

// Create makes a key. Its token cannot be had again.
func (r *Keyring) Create(ctx context.Context, app uuid.UUID, scopes Scopes, name string) (key Key, token string, err error) {
	if scopes == 0 {
		return Key{}, "", problem.InvalidRequest.Errorf("a key needs at least one of the scopes %s", All)
	}
	if utf8.RuneCountInString(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return Key{}, "", problem.InvalidRequest.Errorf("a key's name is one line of at most %d characters", maxName)
	}
	key = Key{ID: strings.ToLower(rand.Text()[:idLength]), App: app, Name: name, Scopes: scopes}
	token = tokenPrefix + key.ID + "_" + rand.Text()
	if key, err = r.store.Insert(ctx, key, sha256.Sum256([]byte(token))); err != nil {
		return Key{}, "", fmt.Errorf("storing the key: %w", err)
	}
	return key, token, nil
}

// Get returns the key with this id, even if it is revoked, or [ErrNotFound].
func (r *Keyring) Get(ctx context.Context, id string) (Key, error) {
	if !validID(id) {
		return Key{}, ErrNotFound
	}
	key, _, err := r.store.Get(ctx, id)
	return key, err
}

// List returns the keys of all apps, oldest first, revoked ones too.
func (r *Keyring) List(ctx context.Context) ([]Key, error) { return r.store.List(ctx) }

// Revoke ends a key for good: here at once, and in other processes within a second.
func (r *Keyring) Revoke(ctx context.Context, id string) error {
	if _, err := r.Get(ctx, id); err != nil {
		return err
	}
	defer r.recent.Purge()
	return r.store.Revoke(ctx, id)
}

// Authenticate returns the live key that token stands for. Only keys that
// worked are remembered, so a new one works at once.
func (r *Keyring) Authenticate(ctx context.Context, token string) (Key, error) {
	digest, now := sha256.Sum256([]byte(token)), time.Now()
	if seen, ok := r.recent.Get(digest); ok && now.Sub(seen.at) < cacheTerm {
		return seen.key, nil
	}
	id := IDOf(token)
	if !validID(id) {
		return Key{}, refused()
	}
	key, stored, err := r.store.Get(ctx, id)
	switch {
	case errors.Is(err, ErrNotFound):
		return Key{}, refused()
	case err != nil:
		return Key{}, fmt.Errorf("looking up an API key: %w", err)
	// Comparing digests tells a timer nothing about the token.
	case stored != digest || !key.RevokedAt.IsZero():
		return Key{}, refused()
	}
	r.recent.Add(digest, sighting{key, now})
	return key, nil
}

func refused() error {
	return problem.Unauthorized.Errorf(`the API key is unknown or revoked; make one with "postern key create"`)
}

// IDOf returns the id within a token. Given an id, it returns that.
func IDOf(token string) string {
	id, _, _ := strings.Cut(strings.TrimPrefix(token, tokenPrefix), "_")
	return id
}

func validID(id string) bool {
	return len(id) == idLength && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz234567") == ""
}
