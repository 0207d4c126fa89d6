//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern-relay/postern/internal/testenv"
)

// A steadySender puts envelopes and submits mail in turn. As real clients do,
// it repeats each at the next node until it has an answer.
type steadySender struct {
	box      relayBox
	payloads []string          // acknowledged
	messages map[string]string // their ids, by idempotency key
}

func (s *steadySender) run(ctx context.Context, t *testing.T, nodes []*server, key apiKey, rounds *atomic.Int64) {
	transport, turn := &http.Transport{}, 0
	defer transport.CloseIdleConnections()
	pauses := rate.NewLimiter(50, 1)
	insist := func(r request) (answer reply, retried bool) {
		for ; ctx.Err() == nil; retried = true {
			turn++
			// Not ctx: every request that was made is seen to its end.
			answer, err := r.try(t.Context(), transport, nodes[turn%len(nodes)].url)
			if err == nil && answer.status != http.StatusServiceUnavailable {
				return answer, retried
			}
			_ = pauses.Wait(ctx) // fails only at the end
		}
		return reply{}, retried
	}
	for ctx.Err() == nil {
		name := fmt.Sprint(s.box.id, "-", len(s.payloads))
		put, retried := insist(s.box.put(uint64(len(s.payloads)+1), name))
		if put.status == http.StatusCreated || put.status == http.StatusConflict && retried {
			s.payloads = append(s.payloads, name)
		} else if put.status != 0 {
			t.Errorf("put: status %d: %s", put.status, put.body)
			return
		}
		if submitted, _ := insist(key.submit(name, plainMail(name))); submitted.status == http.StatusCreated {
			s.messages[name] = submitted.messageID()
		} else if submitted.status != 0 {
			t.Errorf("submit: status %d: %s", submitted.status, submitted.body)
			return
		}
		rounds.Add(1)
	}
}

func (s *steadySender) wantAllAt(t *testing.T, node *server, key apiKey) {
	t.Helper()
	var stored []string
	for len(stored) < len(s.payloads) {
		page := node.do(s.box.fetch(uint64(len(stored)))).want(t, http.StatusOK).payloads()
		if stored = append(stored, page...); len(page) == 0 {
			break
		}
	}
	if len(stored) < len(s.payloads) || !slices.Equal(stored[:len(s.payloads)], s.payloads) {
		t.Errorf("stored: %v\nacknowledged: %v", stored, s.payloads)
	}
	for name, id := range s.messages {
		if again := node.do(key.submit(name, plainMail(name))).want(t, http.StatusCreated); again.messageID() != id {
			t.Errorf("the key %s made the messages %s and %s", name, id, again.messageID())
		}
		if raw := node.do(key.request(http.MethodGet, "/"+id+"/raw")).want(t, http.StatusOK); raw.body != plainMail(name) {
			t.Errorf("the message %s is now %q", id, raw.body)
		}
	}
}

const waitingForStandby = `FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name = 'postern'`

func TestClusterFailoverLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	t.Run("crashed", func(t *testing.T) { failOver(t, false) })
	t.Run("silent", func(t *testing.T) { failOver(t, true) })
}

// failOver kills the primary under load. If silent, the nodes get no word of it.
func failOver(t *testing.T, silent bool) {
	t.Parallel()
	primary := startPostgres(t, "synchronous_commit=off") // which postern must overrule
	standby, replication := primary.startStandby()
	toPrimary := newCable(t, primary.addr)
	url := postgresURL(toPrimary.addr, standby.addr)
	nodes := startNodes(t, oneApp+"relay.envelopes = 4096\n", url, url, url)
	key := apiKey(nodes[0].key("default"))

	senders := make([]steadySender, 8)
	for i := range senders {
		senders[i] = steadySender{box: newRelayBox(), messages: map[string]string{}}
		nodes[0].do(senders[i].box.claim()).want(t, http.StatusCreated)
	}
	var rounds atomic.Int64
	progress := func() {
		t.Helper()
		goal := rounds.Load() + 100
		testenv.Eventually(t, "acknowledgements", func() bool { return rounds.Load() >= goal })
	}
	stop := inBackground(t, len(senders), func(ctx context.Context, i int) { senders[i].run(ctx, t, nodes, key, &rounds) })

	progress()
	// The primary dies with commits that the standby will never see.
	replication.freeze(true)
	primary.awaitRow(`SELECT ` + waitingForStandby)
	toPrimary.freeze(silent)
	primary.crash()
	replication.cut()
	standby.query(`SELECT pg_promote()`)
	promoted := time.Now()
	progress()
	t.Logf("a hundred more rounds took %s from the promotion", time.Since(promoted))
	for _, node := range nodes {
		node.awaitReady(true)
	}
	stop()

	acknowledged := 0
	for i := range senders {
		senders[i].wantAllAt(t, nodes[i%len(nodes)], key)
		acknowledged += len(senders[i].messages)
	}
	// Each sender may have left one message unanswered when it was stopped.
	if stored := standby.query(`SELECT FROM messages`); stored > acknowledged+len(senders) {
		t.Errorf("%d messages for %d keys", stored, acknowledged)
	}
}

// Cancelling the wait for a standby makes COMMIT succeed, with a warning, and
// shows its rows to others. Neither may lead to a yes.
func TestClusterAcknowledgesNothingThatTheStandbyLacks(t *testing.T) {
	t.Parallel()
	primary := startPostgres(t, "client_min_messages=error")
	_, replication := primary.startStandby()
	node := startNodes(t, oneApp, postgresURL(primary.addr))[0]
	box := newRelayBox()
	node.do(box.claim()).want(t, http.StatusCreated)
	requests := []request{box.put(1, "one"), apiKey(node.key("default")).submit("key", plainMail("one"))}

	replication.freeze(true)
	for _, r := range slices.Concat(requests, requests) {
		answers := make(chan reply, 1)
		go func() {
			answer, _ := r.try(t.Context(), &http.Transport{DisableKeepAlives: true}, node.url)
			answers <- answer
		}()
		testenv.Eventually(t, "an answer", func() bool {
			primary.query(`SELECT pg_cancel_backend(pid) ` + waitingForStandby)
			return len(answers) > 0
		})
		(<-answers).want(t, http.StatusServiceUnavailable)
	}

	node.awaitReady(false)
	replication.freeze(false)
	node.awaitReady(true)
	node.do(requests[0]).want(t, http.StatusConflict)
	if again := node.do(requests[1]).want(t, http.StatusCreated); !strings.EqualFold(again.header.Get("Idempotent-Replayed"), "true") {
		t.Error("the first submission had not been committed, so this test shows nothing")
	}
}
