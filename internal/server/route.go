package server

import (
	"log/slog"
	"net/http"
	"strings"
)

// doors are the handlers that share the main port.
type doors struct{ health, mail, relay http.Handler }

// route is not a ServeMux, which would redirect an untidy path: relay clients
// follow no redirects, and the protocol has its own rules for such paths. What
// no other door claims goes to the relay, whose 404 is part of the protocol.
func (d doors) route(requests *requestLog) http.Handler {
	health := requests.watch("health", slog.LevelDebug, d.health)
	mail := requests.watch("mail", slog.LevelInfo, d.mail)
	relay := requests.watch("relay", slog.LevelDebug, d.relay) // its clients meet refusals in normal use
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/healthz", path == "/readyz":
			health.ServeHTTP(w, r)
		case path == "/v1/messages", path == "/v1/openapi.json", strings.HasPrefix(path, "/v1/messages/"):
			mail.ServeHTTP(w, r)
		default:
			relay.ServeHTTP(w, r)
		}
	})
}
