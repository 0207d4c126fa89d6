package server

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

const (
	// readyFor is how long one trial of the store answers for. Anyone can ask,
	// and each trial is a write.
	readyFor     = time.Second
	readyTimeout = 3 * time.Second
)

// health answers /healthz and /readyz.
type health struct {
	try func(context.Context) error
	log *slog.Logger

	mu    sync.Mutex
	tried time.Time
	ready bool
}

func newHealth(n *node) (part, error) {
	h := &health{try: n.store.Ready, log: n.log, ready: true}
	n.gauge("postern_ready", "1 while the store takes writes.", func() float64 {
		if h.isReady() {
			return 1
		}
		return 0
	})
	return part{handler: h}, nil
}

func (h *health) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if r.URL.Path == "/readyz" && !h.isReady() {
		http.Error(w, "the store takes no writes; the log has the cause", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (h *health) isReady() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.tried) < readyFor {
		return h.ready
	}
	// Not the request's context: the outcome is everyone's.
	ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
	defer cancel()
	err := h.try(ctx)
	switch {
	case err != nil && h.ready:
		h.log.Error("the store takes no writes", "error", err)
	case err == nil && !h.ready:
		h.log.Info("the store takes writes again")
	}
	h.tried, h.ready = time.Now(), err == nil
	return h.ready
}
