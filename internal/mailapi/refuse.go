package mailapi

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/problem"
)

const (
	// The rest of a refused body is skipped, and the connection kept, if it is
	// this small and comes this quickly.
	skipBytes = 256 << 10
	skipTime  = 250 * time.Millisecond

	// Otherwise it is discarded after the answer, until the client hangs up,
	// falls silent or has had its time.
	lingerSilence = 5 * time.Second
	lingerTime    = 30 * time.Second
)

// details is a refusal as RFC 9457 has it. Its type is "about:blank", so the
// title is the status's own (§4.2.1); programs go by the code.
type details struct {
	Type      string    `json:"type"`
	Title     string    `json:"title"`
	Status    int       `json:"status"`
	Detail    string    `json:"detail"`
	Code      string    `json:"code"`
	Retryable bool      `json:"retryable"`
	RequestID string    `json:"request_id"`
	Limit     eml.Limit `json:"limit,omitempty"`
	Maximum   int       `json:"maximum,omitempty"`
	Recipient string    `json:"recipient,omitempty"`
}

func (a *api) refuse(w http.ResponseWriter, r *http.Request, err error) {
	h := w.Header()
	id := h.Get("X-Request-Id")
	refusal := a.faults.Explain(err, "request_id", id)
	code := refusal.Code
	body, _ := json.Marshal(details{ // strings and numbers cannot fail
		Type: "about:blank", Title: http.StatusText(code.Status), Status: code.Status, Detail: refusal.Detail,
		Code: code.Name, Retryable: code.Retryable(), RequestID: id,
		Limit: refusal.Limit, Maximum: refusal.Maximum, Recipient: refusal.Recipient,
	})
	switch {
	case refusal.RetryAfter > 0:
		h.Set("Retry-After", strconv.Itoa(int((refusal.RetryAfter+time.Second-1)/time.Second)))
	case code == problem.Unauthorized:
		h.Set("WWW-Authenticate", "Bearer")
	case refusal.Scope != "": // RFC 6750 §3.1
		h.Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+refusal.Scope+`"`)
	}

	// A budget that ran out may have left the connection's reads interrupted.
	late := code == problem.RequestTimeout || code == problem.ProcessingTimeout
	if r.ContentLength != 0 && (late || !skipBody(w, r)) {
		h.Set("Connection", "close")
		defer linger(http.NewResponseController(w))
	}
	write(w, code.Status, "application/problem+json", append(body, '\n'))
}

// skipBody reports whether it could read the body to its end.
func skipBody(w http.ResponseWriter, r *http.Request) bool {
	if r.Header.Get("Expect") != "" { // reading would ask for it
		return false
	}
	control := http.NewResponseController(w)
	if control.SetReadDeadline(time.Now().Add(skipTime)) != nil {
		return false
	}
	_, err := io.CopyN(io.Discard, r.Body, skipBytes)
	return errors.Is(err, io.EOF) && control.SetReadDeadline(time.Time{}) == nil && r.Context().Err() == nil
}

// linger sends the answer and closes the connection in stages (RFC 9112 §9.6).
// Closing it on unread bytes would send a reset, which can make the client's
// system throw away an answer that the client has yet to read.
func linger(control *http.ResponseController) {
	if control.Flush() != nil {
		return
	}
	conn, _, err := control.Hijack()
	if err != nil {
		return
	}
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // the reads below fail too
	}
	go discard(conn)
}

func discard(conn net.Conn) {
	defer conn.Close()
	buffer := make([]byte, 32<<10)
	for end := time.Now().Add(lingerTime); time.Now().Before(end); {
		if conn.SetReadDeadline(time.Now().Add(lingerSilence)) != nil {
			return
		}
		if _, err := conn.Read(buffer); err != nil {
			return
		}
	}
}
