package mailroom

import (
	"context"
	"errors"
	"slices"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/problem"
)

// Authenticate returns the key that a token stands for.
func (s *Service) Authenticate(ctx context.Context, token string) (apikey.Key, error) {
	return s.ifAppExists(s.Keyring.Authenticate(ctx, token))
}

// Resume returns the key with this id if it still works. The id is no secret,
// so it must come from a session that [Service.Authenticate] began.
func (s *Service) Resume(ctx context.Context, id string) (apikey.Key, error) {
	key, err := s.Keyring.Get(ctx, id)
	if errors.Is(err, apikey.ErrNotFound) || !key.RevokedAt.IsZero() {
		err = problem.Unauthorized.Errorf("the API key has been revoked; sign in with another")
	}
	return s.ifAppExists(key, err)
}

func (s *Service) ifAppExists(key apikey.Key, err error) (apikey.Key, error) {
	if err == nil {
		_, err = s.Apps.App(key.App)
	}
	if err != nil {
		return apikey.Key{}, err
	}
	return key, nil
}

// Keys returns the keys of the app, oldest first, revoked ones too.
func (s *Service) Keys(ctx context.Context, key apikey.Key) ([]apikey.Key, error) {
	if err := key.Require(apikey.Admin); err != nil {
		return nil, err
	}
	keys, err := s.Keyring.List(ctx)
	return slices.DeleteFunc(keys, func(other apikey.Key) bool { return other.App != key.App }), err
}

// CreateKey makes another key for the app. Its token cannot be had again.
func (s *Service) CreateKey(ctx context.Context, key apikey.Key, scopes apikey.Scopes, name string) (created apikey.Key, token string, err error) {
	if err := key.Require(apikey.Admin); err != nil {
		return apikey.Key{}, "", err
	}
	return s.Keyring.Create(ctx, key.App, scopes, name)
}

// RevokeKey ends one of the app's keys, which may be key itself.
func (s *Service) RevokeKey(ctx context.Context, key apikey.Key, id string) error {
	keys, err := s.Keys(ctx, key)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(keys, func(other apikey.Key) bool { return other.ID == id }) {
		return problem.NotFound.Errorf("this app has no such API key")
	}
	return s.Keyring.Revoke(ctx, id)
}
