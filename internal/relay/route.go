package relay

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/postern-relay/postern/internal/wire"
)

// A resource is one of the things that the protocol has a path for.
type resource uint8

const (
	mailboxResource  resource = iota // …/mailbox/<id>
	queueResource                    // …/<direction>
	envelopeResource                 // …/<direction>/<sequence>
	watchResource                    // …/<direction>/watch
	pushResource                     // …/<direction>/push
	signalResource                   // …/signal/<side>
	iceResource                      // …/ice
)

// A route is a parsed path. The protocol fixes the order of 404, 401 and 405
// and allows no redirect, which rules out [http.ServeMux].
type route struct {
	app       *App
	key       Key
	resource  resource
	direction wire.Direction
	sequence  uint64
	channel   channel
}

func (r *Relay) parseRoute(u *url.URL) (rt route, ok bool) {
	rest, ok := strings.CutPrefix(path.Clean(u.Path), "/v1/")
	if !ok || u.RawPath != "" { // each path has one spelling, without escapes
		return rt, false
	}
	app, rest, _ := strings.Cut(rest, "/mailbox/")
	name, rest, _ := strings.Cut(rest, "/")
	mailbox, ok := wire.ParseMailboxID(name)
	if rt.app = (*r.apps.Load())[app]; rt.app == nil || !ok {
		return rt, false
	}
	rt.key = NewKey(rt.app.ID, mailbox)
	ok = rt.parseResource(rest)
	return rt, ok
}

func (rt *route) parseResource(tail string) (ok bool) {
	switch tail {
	case "":
		rt.resource = mailboxResource
		return true
	case "ice":
		rt.resource = iceResource
		return rt.app.ICE
	case "signal/primary":
		rt.resource, rt.channel = signalResource, signalPrimary
		return rt.app.Signal
	case "signal/companion":
		rt.resource, rt.channel = signalResource, signalCompanion
		return rt.app.Signal
	}
	direction, tail, _ := strings.Cut(tail, "/")
	if rt.direction, ok = wire.ParseDirection(direction); !ok {
		return false
	}
	switch tail {
	case "":
		rt.resource = queueResource
	case "watch":
		rt.resource, rt.channel = watchResource, channel(rt.direction)
	case "push":
		rt.resource, ok = pushResource, rt.app.PushTopic != ""
	default:
		rt.resource = envelopeResource
		rt.sequence, ok = wire.ParseSequence(tail)
	}
	return ok
}

// parameter returns the first value of name in a query, which is empty if it is
// badly escaped. [url.ParseQuery] would let the second win then, and refuses
// what the protocol ignores: an unknown parameter with a semicolon.
func parameter(query, name string) (value string, given bool) {
	for pair := range strings.SplitSeq(query, "&") {
		if key, escaped, _ := strings.Cut(pair, "="); key == name {
			value, _ = url.QueryUnescape(escaped)
			return value, true
		}
	}
	return "", false
}

type token [32]byte

func (t *token) digest() [sha256.Size]byte { return sha256.Sum256(t[:]) }

// parseToken finds a request's bearer token. A browser cannot set a header on
// a WebSocket, so an upgrade may offer the token as a subprotocol.
func parseToken(r *http.Request) (t token, ok bool) {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") { // RFC 9110 §11.1
		text = offeredBearer(r)
	}
	if len(text) != base64.RawURLEncoding.EncodedLen(len(t)) {
		return t, false
	}
	n, err := base64.RawURLEncoding.Decode(t[:], []byte(text))
	return t, err == nil && n == len(t)
}

func offeredBearer(r *http.Request) string {
	if !wantsUpgrade(r) {
		return ""
	}
	for _, line := range r.Header.Values("Sec-WebSocket-Protocol") {
		for offer := range strings.SplitSeq(line, ",") {
			if bearer, ok := strings.CutPrefix(strings.TrimSpace(offer), wire.BearerSubprotocolPrefix); ok {
				return bearer
			}
		}
	}
	return ""
}
