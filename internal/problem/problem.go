// Package problem is the one table of the ways in which the mail side says no.
// HTTP, SMTP and the console each put the same [Error] in their own words.
package problem

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/mail"
)

// A Code is the stable, public name of a kind of refusal, with its HTTP status.
type Code struct {
	Name   string
	Status int
}

// The codes.
var (
	InvalidIdempotencyKey = Code{"invalid_idempotency_key", http.StatusBadRequest}
	InvalidRequest        = Code{"invalid_request", http.StatusBadRequest}
	Unauthorized          = Code{"unauthorized", http.StatusUnauthorized}
	Forbidden             = Code{"forbidden", http.StatusForbidden}
	NotFound              = Code{"not_found", http.StatusNotFound}
	MethodNotAllowed      = Code{"method_not_allowed", http.StatusMethodNotAllowed}
	RequestTimeout        = Code{"request_timeout", http.StatusRequestTimeout}
	IdempotencyConflict   = Code{"idempotency_conflict", http.StatusConflict}
	PayloadTooLarge       = Code{"payload_too_large", http.StatusRequestEntityTooLarge}
	UnsupportedMediaType  = Code{"unsupported_media_type", http.StatusUnsupportedMediaType}
	EmailTooComplex       = Code{"email_too_complex", http.StatusUnprocessableEntity}
	InvalidEmail          = Code{"invalid_email", http.StatusUnprocessableEntity}
	InvalidEnvelope       = Code{"invalid_envelope", http.StatusUnprocessableEntity}
	NoRoute               = Code{"no_route", http.StatusUnprocessableEntity}
	RateLimited           = Code{"rate_limited", http.StatusTooManyRequests}
	QuotaExceeded         = Code{"quota_exceeded", http.StatusTooManyRequests}
	ReservationFailed     = Code{"reservation_failed", http.StatusTooManyRequests}
	TooManyInFlight       = Code{"too_many_in_flight", http.StatusTooManyRequests}
	InternalError         = Code{"internal_error", http.StatusInternalServerError}
	IdempotencyInProgress = Code{"idempotency_in_progress", http.StatusServiceUnavailable}
	Overloaded            = Code{"overloaded", http.StatusServiceUnavailable}
	StorageUnavailable    = Code{"storage_unavailable", http.StatusServiceUnavailable}
	ProcessingTimeout     = Code{"processing_timeout", http.StatusServiceUnavailable}
)

// Retryable reports whether the same request may yet succeed.
func (c Code) Retryable() bool {
	return c.Status == http.StatusRequestTimeout || c.Status == http.StatusTooManyRequests ||
		c.Status >= http.StatusInternalServerError
}

// Errorf returns a refusal with this code. The text names the cause and the fix.
func (c Code) Errorf(format string, args ...any) *Error {
	refusal := &Error{Code: c, Detail: fmt.Sprintf(format, args...)}
	if c.Retryable() {
		refusal.RetryAfter = time.Second
	}
	return refusal
}

// An Error is a refusal.
type Error struct {
	Code       Code
	Detail     string // for the caller only: it may quote the mail, so it is never logged
	RetryAfter time.Duration

	Limit     eml.Limit // the limit that was passed, if any, and its value
	Maximum   int
	Recipient string // the recipient at fault, if any
	Scope     string // the scope that the API key lacks, if any

	Cause error // the server's own fault, for its log
}

func (e *Error) Error() string { return e.Code.Name }
func (e *Error) Unwrap() error { return e.Cause }

// After sets how long the caller should wait, and returns e.
func (e *Error) After(wait time.Duration) *Error {
	e.RetryAfter = max(wait, time.Second)
	return e
}

// Panicked returns the refusal for a panic that has just been recovered.
func Panicked(value any) error {
	refusal := InternalError.Errorf("the server failed; send the same request again to learn the outcome")
	refusal.Cause = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
	return refusal
}

// Of returns the refusal that err calls for. What it does not know came from
// the store, which may have committed all the same, so that is never final.
func Of(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	if passed, ok := errors.AsType[*eml.LimitError](err); ok {
		refusal := EmailTooComplex.Errorf("%v", passed)
		if passed.Limit == eml.BodyBytes {
			refusal.Code = PayloadTooLarge
		}
		refusal.Limit, refusal.Maximum = passed.Limit, passed.Maximum
		return refusal
	}
	if invalid, ok := errors.AsType[*eml.InvalidError](err); ok {
		return InvalidEmail.Errorf("%v", invalid)
	}
	var refusal *Error
	switch {
	case errors.Is(err, mail.ErrNotFound):
		return NotFound.Errorf("this app has no such message; it may have been deleted or have expired")
	case errors.Is(err, context.Canceled):
		return Overloaded.Errorf("the server is stopping, or the connection was closed; send the same request again")
	case errors.Is(err, context.DeadlineExceeded):
		refusal = ProcessingTimeout.Errorf("the server ran out of time; send the same request again to learn the outcome")
	case errors.Is(err, mail.ErrFull):
		refusal = StorageUnavailable.Errorf("the server's disk is full; send the same request again once there is room")
	default:
		refusal = StorageUnavailable.Errorf("the database did not confirm; send the same request again to learn the outcome")
	}
	refusal.Cause = err
	return refusal
}
