package pairing

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/relayclient"
	"github.com/postern-relay/postern/internal/seal"
)

const (
	rawScheme = "zerobyte:"
	rawPrefix = rawScheme + "1?"

	claimTimeout = 5 * time.Second
)

// NewRaw draws a raw link. It returns this end, which is the companion, and
// the text that makes its reader the primary.
func NewRaw(app relayclient.App) (Credentials, string) {
	c := Credentials{App: app, ID: uuid.New()}
	rand.Read(c.Key[:])
	return c, fmt.Sprintf("%sk=%s&l=%s&r=c", rawPrefix, base64.RawURLEncoding.EncodeToString(c.Key[:]), uuid.UUID(c.ID))
}

// IsRaw reports whether text is meant as a raw link's, rather than as words.
func IsRaw(text string) bool { return strings.Contains(strings.ToLower(text), rawScheme) }

// ParseRaw returns the end of a raw link that belongs to the reader of text.
// Its errors never quote text, which holds the key.
func ParseRaw(app relayclient.App, text string) (Credentials, error) {
	bad := func(why string) (Credentials, error) { return Credentials{}, fmt.Errorf("%w: %s", ErrBadCode, why) }
	text = strings.Trim(text, "\ufeff \t\r\n\"'")
	if len(text) < len(rawPrefix) || !strings.EqualFold(text[:len(rawPrefix)], rawPrefix) {
		return bad("a raw link's text begins with " + rawPrefix)
	}
	query, err := url.ParseQuery(text[len(rawPrefix):])
	if err != nil {
		return bad("what follows the ? is not a query")
	}
	key, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(query.Get("k"), "="))
	if err != nil || len(key) != seal.KeySize {
		return bad("k= is not 32 bytes in base64url")
	}
	id, err := uuid.Parse(query.Get("l"))
	if err != nil {
		return bad("l= is not a UUID")
	}
	role := query.Get("r")
	if role != "c" && role != "p" {
		return bad("r= is neither c nor p")
	}
	if app.ID == "" {
		return Credentials{}, ErrNeedApp
	}
	return Credentials{app, [seal.KeySize]byte(key), id, role == "c"}, nil
}

// ClaimRaw claims a raw link's mailbox, to find a wrong app URL early. The
// link needs no relay to be made, so only a lasting refusal is an error.
func ClaimRaw(ctx context.Context, client *http.Client, c Credentials) error {
	keys, err := seal.Derive(c.Key[:], c.ID[:])
	if err != nil {
		return err
	}
	claiming, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	_, err = relayclient.NewMailbox(client, c.App, keys.Mailbox, keys.Token[:]).Claim(claiming)
	if relayclient.IsFinal(err) {
		return err
	}
	return context.Cause(ctx)
}
