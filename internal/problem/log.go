package problem

import (
	"log/slog"
	"time"

	"golang.org/x/time/rate"
)

// A Log records the server's own faults behind refusals. While the database is
// away every request meets the same one, so it writes a line a second at most.
type Log struct {
	log   *slog.Logger
	lines *rate.Limiter
}

// NewLog returns a Log that writes to log.
func NewLog(log *slog.Logger) Log { return Log{log, rate.NewLimiter(rate.Every(time.Second), 10)} }

// Explain is [Of], and logs the refusal's cause, if it has one, with attrs.
func (l Log) Explain(err error, attrs ...any) *Error {
	refusal := Of(err)
	if refusal.Cause != nil {
		l.Fault(refusal.Cause, append(attrs, "code", refusal.Code.Name)...)
	}
	return refusal
}

// Fault logs a fault of the server's own.
func (l Log) Fault(err error, attrs ...any) {
	if l.lines.Allow() {
		l.log.Error("mail request failed", append(attrs, "error", err)...)
	}
}
