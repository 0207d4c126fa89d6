package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-relay/postern/internal/testenv"
)

var relayKills = flag.Int("relay.kills", 5, "how often TestRelayLosesNo201ToSIGKILL kills the server")

// A witness puts and prunes in one mailbox, and knows what that must hold.
type witness struct {
	relayBox
	// Sequences up to pruned are gone, and those from there to stored are
	// there. The request that had no answer may have moved one of them on.
	pruned, stored uint64
}

const witnessBacklog = 6

func (w *witness) payload(sequence uint64) string {
	sizes := [...]int{0, 25, 25, 250, 25, 1500, 25, 25, 25, 25, 20_000} // in the row, and in the body log
	return strings.Repeat(fmt.Sprintf("%s %07d\n", w.id, sequence), sizes[sequence%uint64(len(sizes))])
}

// work returns when a request gets no answer.
func (w *witness) work(ctx context.Context, t *testing.T, url string, answered *atomic.Int64) {
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	for {
		next, mark, step := w.put(w.stored+1, w.payload(w.stored+1)), &w.stored, uint64(1)
		if w.stored-w.pruned == witnessBacklog {
			next, mark, step = w.prune(w.pruned+2), &w.pruned, 2
		}
		answer, err := next.try(ctx, transport, url)
		if err != nil {
			return
		}
		if answer.status > 299 {
			t.Errorf("%s was answered %s", next.method, answer.body)
			return
		}
		*mark += step
		answered.Add(1)
	}
}

func (w *witness) verify(t *testing.T, s *server) {
	t.Helper()
	page := s.do(w.fetch(0)).want(t, http.StatusOK)
	got := page.payloads()
	if w.stored-w.pruned < witnessBacklog && page.header.Get("X-Relay-Last") == fmt.Sprint(w.stored+1) {
		w.stored++
	} else if w.stored-w.pruned == witnessBacklog && len(got) == witnessBacklog-2 {
		w.pruned += 2
	}
	var want []string
	for sequence := w.pruned + 1; sequence <= w.stored; sequence++ {
		want = append(want, w.payload(sequence))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the mailbox should hold %d to %d, but holds %.41q", w.pruned+1, w.stored, got)
	}
}

func TestRelayLosesNo201ToSIGKILL(t *testing.T) {
	// With no slot to spare, a count that a crash had left too high would show as a 507.
	onBothStores(t, oneApp+fmt.Sprintln("relay.envelopes =", witnessBacklog), func(t *testing.T, s *server) {
		witnesses := make([]*witness, 16)
		for i := range witnesses {
			witnesses[i] = &witness{relayBox: newRelayBox()}
			s.do(witnesses[i].claim()).want(t, http.StatusCreated)
		}
		var answered atomic.Int64
		for round := range *relayKills {
			enough := answered.Load() + int64(100+round%7*50)
			var load sync.WaitGroup
			for _, w := range witnesses {
				load.Go(func() { w.work(t.Context(), t, s.url, &answered) })
			}
			testenv.Eventually(t, "some load", func() bool { return answered.Load() >= enough || t.Failed() })
			s.kill()
			load.Wait()
			s.start()
			for _, w := range witnesses {
				// A commit that the dead server had sent to PostgreSQL may still be
				// under way. A write to the same mailbox waits for it.
				s.do(w.claim()).want(t, http.StatusNoContent)
				w.verify(t, s)
			}
		}
		t.Logf("%d writes were acknowledged across %d kills", answered.Load(), *relayKills)
	})
}
