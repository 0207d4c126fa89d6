package relay

import (
	"errors"
	"net/http"
	"net/netip"
	"time"

	"github.com/postern-relay/postern/internal/push"
	"github.com/postern-relay/postern/internal/wire"
)

// A request is one exchange with a client.
type request struct {
	*Relay
	route
	w       http.ResponseWriter
	http    *http.Request
	control *http.ResponseController

	client netip.Addr
	token  token
	access Access
	unread bool // some of the body is still to come
	status int
}

type handler func(*request) error

// ServeHTTP answers one request.
func (r *Relay) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	q := &request{Relay: r, w: w, http: hr, control: http.NewResponseController(w), unread: hr.ContentLength != 0}
	operation, err := q.serve()
	if err != nil {
		q.refuse(err)
	}
	r.metrics.countRequest(q.app, operation, q.status)
	if errors.Is(err, errBrokenOff) {
		panic(http.ErrAbortHandler) // net/http's way to tell a client that an answer is incomplete
	}
}

// serve makes the checks that all requests share, then calls the request's handler.
func (q *request) serve() (operation string, err error) {
	var ok bool
	if q.route, ok = q.parseRoute(q.http.URL); !ok {
		return "other", errNotFound
	}
	if q.http.Method == http.MethodOptions {
		return "preflight", q.preflight()
	}
	operation, handle := q.handler()
	if q.token, ok = parseToken(q.http); !ok {
		return operation, ErrUnauthorized
	}
	if q.http.Method == http.MethodPut && q.http.ContentLength > int64(q.bodyLimit()) {
		return operation, errTooLarge
	}
	q.access = Access{Key: q.key, Digest: q.token.digest()}
	q.client = q.clients.Client(q.http)
	if q.app.throttles(q.app.AddressMisses) {
		return operation, q.countingMisses(handle)
	}
	return operation, handle(q)
}

// handler returns the request's name in metrics and the function that answers it.
func (q *request) handler() (string, handler) {
	is := func(r resource, method string) bool { return q.resource == r && q.http.Method == method }
	switch {
	case is(envelopeResource, http.MethodPut):
		return "put", (*request).put
	case is(queueResource, http.MethodGet):
		return "fetch", (*request).fetch
	case is(queueResource, http.MethodDelete):
		return "prune", (*request).prune
	case is(queueResource, http.MethodHead):
		return "head", (*request).head
	case is(mailboxResource, http.MethodPut):
		return "claim", (*request).claim
	case is(mailboxResource, http.MethodDelete):
		return "erase", (*request).erase
	case is(pushResource, http.MethodPut):
		return "register", (*request).register
	case is(pushResource, http.MethodDelete):
		return "unregister", (*request).unregister
	case is(iceResource, http.MethodGet):
		return "ice", (*request).iceServers
	case q.resource == watchResource:
		return "watch", (*request).openSocket
	case q.resource == signalResource:
		return "signal", (*request).openSocket
	}
	return "other", (*request).wrongMethod
}

func (q *request) bodyLimit() int {
	const roomForClaim = 1 << 10
	envelope := q.app.MessageBytes + wire.Overhead
	switch q.resource {
	case pushResource:
		return push.MaxRegistration
	case mailboxResource:
		return max(envelope, roomForClaim)
	}
	return envelope
}

func (q *request) preflight() error {
	header := q.w.Header()
	header.Set("Access-Control-Allow-Methods", "GET, HEAD, PUT, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, X-Relay-Notify")
	header.Set("Access-Control-Max-Age", "86400")
	return q.answer(http.StatusNoContent)
}

func (q *request) wrongMethod() error {
	if _, _, err := q.authorize(); err != nil {
		return err
	}
	allow := "PUT, DELETE"
	switch q.resource {
	case queueResource:
		allow = "GET, HEAD, DELETE"
	case envelopeResource:
		allow = "PUT"
	case iceResource:
		allow = "GET"
	}
	q.w.Header().Set("Allow", allow)
	return errMethod
}

// authorize returns the mailbox, if the request's token opens it, and the store's time.
func (q *request) authorize() (Mailbox, time.Time, error) {
	box, now, err := q.store.Mailbox(q.http.Context(), q.key)
	if err == nil {
		err = box.Authorize(q.access, now)
	}
	return box, now, err
}

// ifAuthorized returns the refusal to the mailbox's holder and 401 to anyone
// else. The store checks the token as part of each operation, so only a request
// that stops short of it pays for this look-up.
func (q *request) ifAuthorized(refusal error) error {
	if _, _, err := q.authorize(); err != nil {
		return err
	}
	return refusal
}
