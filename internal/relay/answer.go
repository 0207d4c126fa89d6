package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/postern-relay/postern/internal/wire"
)

// A refusal is an error as the protocol spells it.
type refusal struct {
	status     int
	code       string
	retryAfter time.Duration
}

func (r refusal) Error() string { return r.code }

var (
	errBadRequest  = refusal{status: http.StatusBadRequest, code: "bad_request"}
	errSuspended   = refusal{status: http.StatusPaymentRequired, code: "payment_required"}
	errNotFound    = refusal{status: http.StatusNotFound, code: "not_found"}
	errMethod      = refusal{status: http.StatusMethodNotAllowed, code: "method_not_allowed"}
	errTimeout     = refusal{status: http.StatusRequestTimeout, code: "request_timeout"}
	errTooLarge    = refusal{status: http.StatusRequestEntityTooLarge, code: "envelope_too_large"}
	errNoUpgrade   = refusal{status: http.StatusUpgradeRequired, code: "upgrade_required"}
	errUnavailable = refusal{status: http.StatusServiceUnavailable, code: "unavailable", retryAfter: time.Second}

	errCutOff = errors.New("the client took too long")
	// errBrokenOff ends a request whose status has been sent already.
	errBrokenOff = errors.New("the answer was broken off")
)

func rateLimited(wait time.Duration) refusal {
	return refusal{status: http.StatusTooManyRequests, code: "rate_limited", retryAfter: wait}
}

// Header values are shared by all answers, which saves an allocation for each.
var (
	commonHeaders = [...]struct {
		name  string
		value []string
	}{
		{"Cache-Control", []string{"no-store"}},
		{"X-Content-Type-Options", []string{"nosniff"}},
		{"Referrer-Policy", []string{"no-referrer"}},
		{"Access-Control-Allow-Origin", []string{"*"}},
		{"Access-Control-Expose-Headers", []string{"X-Relay-Last, X-Relay-More, Retry-After"}},
	}
	jsonType   = []string{"application/json; charset=utf-8"}
	binaryType = []string{"application/octet-stream"}
)

// answer sends the status and headers. It returns nil, for a handler to end on.
func (q *request) answer(status int) error {
	header := q.w.Header()
	for _, common := range commonHeaders {
		header[common.name] = common.value
	}
	q.allowWriting(stallTimeout)
	q.status = status
	q.w.WriteHeader(status)
	return nil
}

func (q *request) answerJSON(status int, body []byte) error {
	q.w.Header()["Content-Type"] = jsonType
	q.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_ = q.answer(status)
	_, _ = q.w.Write(body) // a client that has gone needs no more
	return nil
}

func (q *request) setLast(sequence uint64) {
	if sequence != 0 {
		q.w.Header().Set(wire.HeaderLast, strconv.FormatUint(sequence, 10))
	}
}

// refuse answers with the protocol's form of err.
func (q *request) refuse(err error) {
	if errors.Is(err, errBrokenOff) {
		return
	}
	r := q.explain(err)
	if r.retryAfter > 0 {
		q.w.Header().Set("Retry-After", strconv.Itoa(int((r.retryAfter+time.Second-1)/time.Second)))
	}
	if q.unread || q.http.Context().Err() != nil {
		q.w.Header().Set("Connection", "close")
		_ = q.control.EnableFullDuplex() // without it the answer would wait for the body
	}
	_ = q.answerJSON(r.status, fmt.Appendf(nil, `{"error":%q,"status":%d}`, r.code, r.status))
	if q.unread && !errors.Is(err, errCutOff) {
		q.discardBody()
	}
}

func (q *request) explain(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		q.setLast(conflict.Last)
		return refusal{status: http.StatusConflict, code: "sequence_conflict"}
	}
	switch {
	case errors.Is(err, ErrUnauthorized):
		return refusal{status: http.StatusUnauthorized, code: "unauthorized"}
	case errors.Is(err, ErrTaken):
		return refusal{status: http.StatusForbidden, code: "forbidden"}
	case errors.Is(err, ErrFull):
		return refusal{status: http.StatusInsufficientStorage, code: "mailbox_full"}
	case errors.Is(err, ErrAddressFull):
		return rateLimited(10 * time.Second)
	case errors.Is(err, errCutOff), q.http.Context().Err() != nil:
		return q.interrupted()
	}
	q.complain("the store failed a relay request", err)
	return errUnavailable
}

// interrupted tells a client that has stalled or gone from a server that is
// stopping, which gives its requests' context a cause.
func (q *request) interrupted() refusal {
	if cause := context.Cause(q.http.Context()); cause != nil && !errors.Is(cause, context.Canceled) {
		return errUnavailable
	}
	return errTimeout
}

// discardBody reads what a refused client is still sending. Closing on unread
// bytes resets the connection, and many clients read nothing until they have
// sent everything (RFC 9112 §9.6).
func (q *request) discardBody() {
	const patience, most = 5 * time.Second, 64 << 20
	if q.control.Flush() == nil {
		q.allowReading(patience)
		_, _ = io.CopyN(io.Discard, q.http.Body, most)
	}
}
