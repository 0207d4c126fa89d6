package link

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/postern-relay/postern/internal/disk/disktest"
	"github.com/postern-relay/postern/internal/wire"
)

const modelAppURL = "http://relay.invalid/v1/019a0d4e-6b1c-7f3a-9c2d-5e8f7a6b4c3d"

var errNetwork = errors.New("connection lost")

// A modelRelay is Relay Protocol v1 in memory, without WebSockets. Unlike the
// real one it can be reset, restored and made to lie in an instant.
type modelRelay struct {
	slots, quota, maxEnvelope int

	mu      sync.Mutex
	queues  relayState
	meddler meddler
	puts    int // of envelopes, stored or not
}

// A relayState has a queue for each "mailbox/direction" of a claimed mailbox.
type relayState map[string]modelQueue

type modelQueue struct {
	last      uint64
	envelopes [][]byte
}

// A meddler stands between a client and the relay, whose answer serve gives.
type meddler func(r *http.Request, serve func() *http.Response) (*http.Response, error)

func newModelRelay() *modelRelay {
	return &modelRelay{slots: 64, quota: 32 << 20, maxEnvelope: wire.MaxEnvelope, queues: relayState{}}
}

func (m *modelRelay) RoundTrip(r *http.Request) (*http.Response, error) {
	m.mu.Lock()
	meddle := m.meddler
	m.mu.Unlock()
	if err := r.Context().Err(); err != nil {
		return nil, err
	} else if meddle != nil {
		return meddle(r, func() *http.Response { return m.serve(r) })
	}
	return m.serve(r), nil
}

func (m *modelRelay) meddle(f meddler) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.meddler = f
}

func (m *modelRelay) goDown() {
	m.meddle(func(*http.Request, func() *http.Response) (*http.Response, error) { return nil, errNetwork })
}

// loseAnswers serves the requests that match, and loses what it answers.
func (m *modelRelay) loseAnswers(match func(*http.Request) bool) {
	m.meddle(func(r *http.Request, serve func() *http.Response) (*http.Response, error) {
		resp := serve()
		if match(r) {
			return nil, errors.Join(errNetwork, resp.Body.Close())
		}
		return resp, nil
	})
}

// route returns what follows "/mailbox/" in a request's path.
func route(r *http.Request) []string { return strings.Split(r.URL.Path, "/")[4:] }

func isPut(r *http.Request) bool   { return r.Method == http.MethodPut && len(route(r)) == 3 }
func isFetch(r *http.Request) bool { return r.Method == http.MethodGet && len(route(r)) == 2 }
func isPrune(r *http.Request) bool { return r.Method == http.MethodDelete && len(route(r)) == 2 }

func answer(status int, last uint64, more bool, envelopes ...[]byte) *http.Response {
	w := httptest.NewRecorder()
	if last > 0 {
		w.Header().Set(wire.HeaderLast, strconv.FormatUint(last, 10))
	}
	if more {
		w.Header().Set(wire.HeaderMore, "1")
	}
	if w.WriteHeader(status); status == http.StatusOK {
		_, _ = w.Write(wire.AppendBody(nil, envelopes...))
	}
	return w.Result()
}

func sequenceOf(envelope []byte) uint64 {
	h, _ := wire.ParseHeader(envelope)
	return h.Sequence
}

func (m *modelRelay) serve(r *http.Request) *http.Response {
	m.mu.Lock()
	defer m.mu.Unlock()
	path := route(r)
	p2c, c2p := path[0]+"/p2c", path[0]+"/c2p"
	status := http.StatusNoContent
	switch _, claimed := m.queues[p2c]; {
	case len(path) == 1 && r.Method == http.MethodPut:
		if !claimed {
			m.queues[p2c], m.queues[c2p], status = modelQueue{}, modelQueue{}, http.StatusCreated
		}
	case !claimed:
		status = http.StatusUnauthorized
	case len(path) == 1:
		delete(m.queues, p2c)
		delete(m.queues, c2p)
	case isPut(r):
		return m.put(r, path[0]+"/"+path[1], m.queues[p2c].size()+m.queues[c2p].size())
	case len(path) == 3:
		status = http.StatusUpgradeRequired // as behind a proxy that drops the upgrade
	default:
		return m.read(r, path[0]+"/"+path[1])
	}
	return answer(status, 0, false)
}

func (q modelQueue) size() (n int) {
	for _, envelope := range q.envelopes {
		n += len(envelope)
	}
	return n
}

func (m *modelRelay) put(r *http.Request, name string, used int) *http.Response {
	envelope, _ := io.ReadAll(r.Body)
	q := m.queues[name]
	m.puts++
	switch {
	case len(envelope) > m.maxEnvelope:
		return answer(http.StatusRequestEntityTooLarge, 0, false)
	case sequenceOf(envelope) <= q.last:
		return answer(http.StatusConflict, q.last, false)
	case len(q.envelopes) >= m.slots || used+len(envelope) > m.quota:
		return answer(http.StatusInsufficientStorage, 0, false)
	}
	m.queues[name] = modelQueue{sequenceOf(envelope), append(slices.Clip(q.envelopes), envelope)}
	return answer(http.StatusCreated, 0, false)
}

func (m *modelRelay) read(r *http.Request, name string) *http.Response {
	q := m.queues[name]
	number := func(parameter string) uint64 {
		n, _ := strconv.ParseUint(r.URL.Query().Get(parameter), 10, 64)
		return n
	}
	from := max(number("after"), number("through"))
	rest := slices.DeleteFunc(slices.Clone(q.envelopes), func(e []byte) bool { return sequenceOf(e) <= from })
	if r.Method == http.MethodDelete {
		m.queues[name] = modelQueue{q.last, rest}
		return answer(http.StatusNoContent, 0, false)
	}
	n := min(len(rest), int(number("limit")))
	return answer(http.StatusOK, q.last, n < len(rest), rest[:n]...)
}

func (m *modelRelay) backup() relayState {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.queues)
}

// restore with an empty state is an expiry.
func (m *modelRelay) restore(s relayState) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queues = maps.Clone(s)
}

func (m *modelRelay) expire() { m.restore(relayState{}) }

func queueName(box *mailbox, d wire.Direction) string {
	return box.keys.Mailbox.String() + "/" + d.String()
}

// waiting returns the envelopes that d has left in the mailbox for messages.
func (m *modelRelay) waiting(d *device) [][]byte {
	return m.backup()[queueName(d.messages, d.out)].envelopes
}

// plant replaces what waits in a direction, as only a dishonest relay can.
func (m *modelRelay) plant(box *mailbox, d wire.Direction, envelopes ...[]byte) {
	state := m.backup()
	q := modelQueue{state[queueName(box, d)].last, envelopes}
	for _, envelope := range envelopes {
		q.last = max(q.last, sequenceOf(envelope))
	}
	state[queueName(box, d)] = q
	m.restore(state)
}

// A bench is a link on a model relay and simulated disks, under a fake clock.
type bench struct {
	*testing.T
	relay *modelRelay
	a, b  *device
}

func onBench(t *testing.T, raw bool, test func(t bench)) {
	synctest.Test(t, func(t *testing.T) {
		relay := newModelRelay()
		o := Options{Client: &http.Client{Transport: relay}}
		primary, companion := newCredentials(t, modelAppURL)
		test(bench{t, relay, newDevice(t, disktest.New(), "/a", o, primary, raw), newDevice(t, disktest.New(), "/b", o, companion, raw)})
	})
}

func framed(t *testing.T, test func(t bench)) { onBench(t, false, test) }

func (d *device) disk() *disktest.FS { return d.fsys.(*disktest.FS) }

// boot starts the device on another disk: a backup, or what a crash left.
func (d *device) boot(fsys *disktest.FS) *device {
	d.t.Helper()
	d.fsys = fsys.Clone()
	return d.restart()
}
