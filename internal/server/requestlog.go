package server

import (
	"bufio"
	"cmp"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/postern-relay/postern/internal/clientip"
)

// A requestLog gives each request an id, times it and logs it. It never logs a
// path, a query or a header: those hold mailbox ids, keys and mail addresses.
type requestLog struct {
	log       *slog.Logger
	clients   clientip.Resolver
	durations *prometheus.HistogramVec
	lines     *rate.Limiter // so that strangers cannot fill the disk with refusals
}

func newRequestLog(n *node) *requestLog {
	return &requestLog{
		log:     n.log,
		clients: n.clients,
		lines:   rate.NewLimiter(10, 1000),
		durations: promauto.With(n.metrics).NewHistogramVec(prometheus.HistogramOpts{
			Name:    "postern_http_request_duration_seconds",
			Help:    "Time from a request's headers to the end of its answer, WebSockets apart.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"door"}),
	}
}

// watch logs door's faults as warnings, its refusals at the given level, and
// its other requests for debugging.
func (l *requestLog) watch(door string, refusals slog.Level, next http.Handler) http.Handler {
	durations := l.durations.WithLabelValues(door)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		answer := &answer{ResponseWriter: w}
		answer.id[0] = strconv.FormatUint(rand.Uint64()|1<<63, 16)
		w.Header()["X-Request-Id"] = answer.id[:]

		next.ServeHTTP(answer, r)

		took, status := time.Since(start), cmp.Or(answer.status, http.StatusOK)
		if status != http.StatusSwitchingProtocols {
			durations.Observe(took.Seconds())
		}
		level := slog.LevelDebug
		switch {
		case status >= 500 && status != http.StatusInsufficientStorage: // a full mailbox is no fault
			level = slog.LevelWarn
		case status >= 400:
			level = refusals
		}
		ctx := r.Context()
		if l.log.Enabled(ctx, slog.LevelDebug) || l.log.Enabled(ctx, level) && l.lines.Allow() {
			l.log.LogAttrs(ctx, level, "request",
				slog.String("request_id", answer.id[0]), slog.String("door", door),
				slog.String("method", knownMethod(r.Method)), slog.Int("status", status),
				slog.Duration("took", took), slog.Any("client", l.clients.Addr(r)))
		}
	})
}

// knownMethod keeps whatever else a client calls its method out of the log.
func knownMethod(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPut, http.MethodPost, http.MethodDelete, http.MethodOptions:
		return method
	}
	return "other"
}

// An answer is a ResponseWriter that remembers its status.
type answer struct {
	http.ResponseWriter
	status int
	id     [1]string // the header's value, here to save an allocation
}

func (a *answer) WriteHeader(status int) {
	a.status = status
	a.ResponseWriter.WriteHeader(status)
}

func (a *answer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	a.status = cmp.Or(a.status, http.StatusSwitchingProtocols)
	return http.NewResponseController(a.ResponseWriter).Hijack()
}

func (a *answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }
