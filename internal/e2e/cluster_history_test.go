//go:build unix

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/postern-relay/postern/internal/testenv"
	"github.com/postern-relay/postern/internal/wire"
)

var clusterFaults = flag.Int("cluster.faults", 12, "how many faults a history of the cluster meets")

// stepsPerSubject keeps each part of a history short enough to check, however
// many of its steps end unknown.
const stepsPerSubject = 48

// A recorder has clients make random steps at random nodes, and keeps the history.
type recorder struct {
	t         *testing.T
	nodes     []string
	key       apiKey
	transport *http.Transport
	start     time.Time

	steps, answered atomic.Int64
	mu              sync.Mutex
	history         []porcupine.Operation
}

// choose makes the nth step of the run.
func (r *recorder) choose(random *rand.Rand, n int64) (step, request) {
	verbs := []string{"claim", "claim", "put", "put", "put", "put", "put", "fetch", "fetch", "fetch", "prune", "prune", "erase", "submit", "submit", "submit"}
	in := step{verb: verbs[random.IntN(len(verbs))]}
	if in.verb == "submit" {
		in.subject, in.payload = fmt.Sprint("key-", n/16), fmt.Sprint("text ", random.IntN(4)/3)
		return in, r.key.submit(in.subject, plainMail(in.payload))
	}
	in.subject, in.payload = fmt.Sprint("box-", n/stepsPerSubject), fmt.Sprint(n)
	in.token, in.sequence = 1+random.IntN(10)/9, uint64(n%stepsPerSubject/2)+1+random.Uint64N(3)
	box := relayBox{app: appID, token: [32]byte{byte(in.token)}}
	copy(box.id[:], in.subject)
	return in, map[string]request{
		"claim": box.claim(), "put": box.put(in.sequence, in.payload), "fetch": box.fetch(0),
		"prune": box.prune(in.sequence), "erase": box.erase(),
	}[in.verb]
}

func (r *recorder) runClient(ctx context.Context, client int) {
	random := rand.New(rand.NewPCG(1, uint64(client)))
	for ctx.Err() == nil {
		in, request := r.choose(random, r.steps.Add(1))
		op := porcupine.Operation{ClientId: client, Input: in, Call: int64(time.Since(r.start))}
		answer, err := request.try(ctx, r.transport, r.nodes[random.IntN(len(r.nodes))])
		op.Return = int64(time.Since(r.start))
		switch {
		case errors.Is(err, syscall.ECONNREFUSED):
			continue // never sent
		case err != nil || answer.status == http.StatusServiceUnavailable:
			if in.verb == "fetch" {
				continue
			}
			op.Output, op.Return = outcome{}, math.MaxInt64
		default:
			op.Output = outcomeOf(in, answer)
			r.answered.Add(1)
		}
		r.mu.Lock()
		r.history = append(r.history, op)
		r.mu.Unlock()
	}
}

func outcomeOf(in step, answer reply) outcome {
	out := outcome{status: answer.status, id: answer.messageID(), replayed: answer.header.Get("Idempotent-Replayed") == "true"}
	out.last, _ = strconv.ParseUint(answer.header.Get(wire.HeaderLast), 10, 64)
	if in.verb == "fetch" && answer.status == http.StatusOK {
		out.payloads = fmt.Sprint(answer.payloads())
	}
	return out
}

// progress waits until the cluster has answered some more steps.
func (r *recorder) progress() {
	r.t.Helper()
	goal := r.answered.Load() + 200
	testenv.Eventually(r.t, "answers from the cluster", func() bool { return r.answered.Load() >= goal })
}

func TestClusterHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	database := startPostgres(t)
	var cables []*cable
	var urls []string
	for i := range 3 {
		cables = append(cables, newCable(t, database.addr))
		urls = append(urls, postgresURL(cables[i].addr))
	}
	nodes := startNodes(t, fmt.Sprintf("rate_limits = false\n%srelay.envelopes = %d\n", oneApp, modelSlots), urls...)
	r := &recorder{t: t, key: apiKey(nodes[0].key("default")), transport: &http.Transport{MaxIdleConnsPerHost: 8}, start: time.Now()}
	defer r.transport.CloseIdleConnections()
	for _, node := range nodes {
		r.nodes = append(r.nodes, node.url)
	}

	stop := inBackground(t, 6, r.runClient)
	for fault := range *clusterFaults {
		r.progress()
		switch i := fault % len(nodes); fault % 4 {
		case 0:
			nodes[i].kill()
			r.progress()
			nodes[i].start()
		case 1, 2:
			cables[i].cut()
		case 3:
			database.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'postern'`)
		}
	}
	r.progress()
	stop()

	seen := map[string]int{}
	for _, op := range r.history {
		seen[fmt.Sprint(op.Input.(step).verb, " ", op.Output.(outcome).status)]++
	}
	t.Logf("%d steps: %v", len(r.history), seen)
	for _, kind := range []string{"claim 201", "claim 403", "put 201", "put 409", "put 507", "put 0", "fetch 200", "prune 204", "erase 204", "submit 201", "submit 409"} {
		if seen[kind] == 0 {
			t.Errorf("the history has no %s, so it shows too little", kind)
		}
	}
	for _, part := range bySubject(r.history) {
		if verdict := porcupine.CheckOperationsTimeout(oneServer(), part, time.Minute); verdict != porcupine.Ok {
			for _, op := range part {
				t.Logf("%12d %19d %+v %+v", op.Call, op.Return, op.Input, op.Output)
			}
			t.Fatalf("the verdict on these steps is %s", verdict)
		}
	}
}

// inBackground runs clients until stop is called or the test ends.
func inBackground(t *testing.T, clients int, run func(ctx context.Context, client int)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for client := range clients {
		running.Go(func() { run(ctx, client) })
	}
	t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}
