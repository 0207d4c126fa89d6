package relayclient

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// patience is how long the relay may keep a caller waiting in silence.
	patience = 30 * time.Second
	// slowestUpload, in bytes a second, buys a request with a body more time.
	// Its progress cannot be watched, as the socket's buffer may take it all.
	slowestUpload = 4 << 10
	// maxDrain is how much of an unwanted body is read to keep the connection.
	maxDrain = 4 << 10
)

type request struct {
	method string
	path   string // after the mailbox's own
	header http.Header
	body   []byte
}

// An answer is a successful response. Reading it fails if the relay stalls,
// while any time may pass between reads.
type answer struct {
	status int
	header http.Header

	body     io.ReadCloser
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (a answer) Read(p []byte) (int, error) {
	a.watchdog.Reset(patience)
	defer a.watchdog.Stop()
	return a.body.Read(p)
}

func (a answer) close() {
	a.watchdog.Stop()
	a.body.Close()
	a.cancel(nil)
}

func (a answer) discard() {
	a.watchdog.Reset(patience)
	_, _ = io.CopyN(io.Discard, a.body, maxDrain) // failing costs only the connection
	a.close()
}

// call makes a request whose answer has no body of interest.
func (m *Mailbox) call(ctx context.Context, r request, success ...int) (answer, error) {
	a, err := m.open(ctx, r, success...)
	if err == nil {
		a.discard()
	}
	return a, err
}

// open makes a request. If it succeeds, the caller must close the answer.
func (m *Mailbox) open(ctx context.Context, r request, success ...int) (answer, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	req, err := http.NewRequestWithContext(ctx, r.method, m.url+r.path, nil)
	if err != nil {
		cancel(nil)
		return answer{}, unreachable(err)
	}
	maps.Copy(req.Header, r.header)
	req.Header.Set("Authorization", m.authorization)
	req.Header.Set("Accept-Encoding", "identity")
	if r.body != nil {
		var body loan
		defer body.end()
		req.ContentLength = int64(len(r.body))
		req.Body = body.lend(r.body)
		req.GetBody = func() (io.ReadCloser, error) { return body.lend(r.body), nil }
	}

	allowed := patience + time.Duration(len(r.body)/slowestUpload)*time.Second
	watchdog := time.AfterFunc(allowed, func() { cancel(ErrStalled) })
	resp, err := m.client.Do(req) //nolint:bodyclose // the answer owns it
	watchdog.Stop()
	if err != nil {
		cancel(nil)
		return answer{}, unreachable(err)
	}
	a := answer{resp.StatusCode, resp.Header, resp.Body, watchdog, cancel}
	if !slices.Contains(success, resp.StatusCode) {
		a.discard()
		return answer{}, newStatusError(resp)
	}
	return a, nil
}

// A loan lets the transport read a caller's buffer until the loan ends. After
// an early answer it would go on reading while the caller reuses the buffer.
type loan struct {
	mu    sync.Mutex
	ended bool
}

func (l *loan) lend(buffer []byte) io.ReadCloser {
	return io.NopCloser(borrower{l, bytes.NewReader(buffer)})
}

func (l *loan) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
}

type borrower struct {
	loan *loan
	rest *bytes.Reader
}

func (b borrower) Read(p []byte) (int, error) {
	b.loan.mu.Lock()
	defer b.loan.mu.Unlock()
	if b.loan.ended && b.rest.Len() > 0 {
		return 0, io.ErrClosedPipe
	}
	return b.rest.Read(p)
}
