package mailclient_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/postern-relay/postern/mailclient"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const apiKey = "test-key"

// A peer is an HTTP server on in-memory connections, which let a test's clock run.
type peer struct {
	conns chan net.Conn

	mu   sync.Mutex
	seen []sighting
}

// A sighting is a request as it arrived.
type sighting struct {
	at        time.Time
	target    string // the method and the URL
	key, body string
	header    http.Header
}

func (p *peer) Accept() (net.Conn, error) {
	if conn, ok := <-p.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *peer) Close() error   { close(p.conns); return nil }
func (p *peer) Addr() net.Addr { return &net.TCPAddr{} }

func (p *peer) requests() []sighting {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

// waits returns the times between the requests.
func (p *peer) waits() (waits []time.Duration) {
	seen := p.requests()
	for i := 1; i < len(seen); i++ {
		waits = append(waits, seen[i].at.Sub(seen[i-1].at))
	}
	return waits
}

// connect returns a client of a peer that gives each answer in turn, and the
// last one from then on.
func connect(t *testing.T, opts mailclient.Options, answers ...http.HandlerFunc) (*mailclient.Client, *peer) {
	t.Helper()
	p := &peer{conns: make(chan net.Conn, 1000)}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.mu.Lock()
		answer := answers[min(len(p.seen), len(answers)-1)]
		p.seen = append(p.seen, sighting{time.Now(), r.Method + " " + r.RequestURI, keyOf(r), string(body), r.Header})
		p.mu.Unlock()
		answer(w, r)
	})}
	go func() { _ = server.Serve(p) }()
	opts.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		p.conns <- far
		return near, nil
	}}
	client, err := mailclient.New("http://localhost", apiKey, &opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		time.Sleep(time.Hour) // lets abandoned requests end
		client.Close()
		server.Close()
	})
	return client, p
}

func keyOf(r *http.Request) string { return r.Header.Get("Idempotency-Key") }

// respond takes headers as names and values in turn.
func respond(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for header := range slices.Chunk(headers, 2) {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// accept gives the message its key for an id.
func accept(w http.ResponseWriter, r *http.Request) {
	respond(http.StatusCreated, fmt.Sprintf(`{"id": %q, "status": "queued"}`, keyOf(r)))(w, r)
}

func refuse(status int, code mailclient.Code, headers ...string) http.HandlerFunc {
	body := fmt.Sprintf(`{"status": %d, "code": %q, "detail": "the cause"}`, status, code)
	return respond(status, body, append(headers, "Content-Type", "application/problem+json")...)
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func breakOff(w http.ResponseWriter, r *http.Request) {
	respond(http.StatusCreated, `{"id":`, "Content-Length", "100")(w, r)
}

func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func message() mailclient.Submission {
	return mailclient.Submission{Raw: []byte("Subject: hello\r\n\r\nbody\r\n")}
}
