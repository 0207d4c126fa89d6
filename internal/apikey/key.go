// Package apikey makes, checks and revokes the keys of the mail API.
//
// A key is handed out once, as a token of the form postern_ID_SECRET. Only its
// SHA-256 is kept: the secret has 130 random bits, so a slow hash adds nothing.
package apikey

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/problem"
)

// A Key is what is known of a token.
type Key struct {
	ID        string // not secret
	App       uuid.UUID
	Name      string
	Scopes    Scopes
	CreatedAt time.Time
	RevokedAt time.Time // zero while the key works
}

// Require refuses a key that lacks the scope.
func (k Key) Require(scope Scopes) error {
	if k.Scopes.Has(scope) {
		return nil
	}
	refusal := problem.Forbidden.Errorf("this needs an API key with the %s scope, and this key has only %s", scope, k.Scopes)
	refusal.Scope = scope.String()
	return refusal
}

// Scopes is a set of things that a key may do. None implies another. The
// values are stored.
type Scopes int64

// The scopes.
const (
	Submit Scopes = 1 << iota
	Read
	Admin

	All = Submit | Read | Admin
)

func scopeNames() []string { return []string{"submit", "read", "admin"} }

// ParseScopes reads a list such as "submit,read".
func ParseScopes(list string) (Scopes, error) {
	var scopes Scopes
	for name := range strings.SplitSeq(list, ",") {
		bit := slices.Index(scopeNames(), strings.ToLower(strings.TrimSpace(name)))
		if bit < 0 {
			return 0, fmt.Errorf("%q is not a scope: choose from %s", name, All)
		}
		scopes |= 1 << bit
	}
	return scopes, nil
}

// Has reports whether s includes every scope of other.
func (s Scopes) Has(other Scopes) bool { return s&other == other }

func (s Scopes) String() string {
	var names []string
	for bit, name := range scopeNames() {
		if s.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}
