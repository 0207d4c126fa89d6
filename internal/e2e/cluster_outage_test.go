//go:build unix

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-relay/postern/internal/testenv"
)

func TestClusterAnswers503WhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*postgres, *cable) (end func()){
		"crashed": func(database *postgres, _ *cable) func() {
			database.crash()
			return func() { database.start() }
		},
		"silent": func(_ *postgres, c *cable) func() {
			c.freeze(true)
			return func() { c.freeze(false) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := startPostgres(t)
			cable := newCable(t, database.addr)
			node := startNodes(t, oneApp, postgresURL(cable.addr))[0]
			box, key := newRelayBox(), apiKey(node.key("default"))
			node.do(box.claim()).want(t, http.StatusCreated)
			watcher := node.watch(box)
			requests := []request{box.put(1, "one"), box.fetch(0), key.submit("key", plainMail("one")), key.request(http.MethodGet, "")}

			end := outage(database, cable)
			node.awaitReady(false)
			for _, r := range requests {
				if answer := node.do(r).want(t, http.StatusServiceUnavailable); answer.header.Get("Retry-After") == "" {
					t.Errorf("%s: no Retry-After with %s", r.method, answer.body)
				}
			}
			call(t, http.MethodGet, node.url+"/healthz", "").want(t, http.StatusOK)
			if metrics := node.metrics(); !strings.Contains(metrics, "\npostern_ready 0\n") {
				t.Errorf("postern_ready is not 0:\n%s", metrics)
			}

			end()
			node.awaitReady(true)
			node.do(box.put(2, "two")).want(t, http.StatusCreated)
			node.do(requests[2]).want(t, http.StatusCreated)
			wantAnnounced(t, watcher, "2")

			outage(database, cable)
			node.stop()
		})
	}
}

func TestClusterWatcherHearsOfWhatCameWhileItsNodeWasCutOff(t *testing.T) {
	t.Parallel()
	database := startPostgres(t)
	cable := newCable(t, database.addr)
	nodes := startNodes(t, oneApp, postgresURL(cable.addr), postgresURL(database.addr))
	box := newRelayBox()
	nodes[1].do(box.claim()).want(t, http.StatusCreated)
	watcher := nodes[0].watch(box)

	cable.freeze(true)
	nodes[1].do(box.put(7, "seven")).want(t, http.StatusCreated)
	cable.cut()
	cable.freeze(false)
	wantAnnounced(t, watcher, "7")
}

func TestClusterNodesStartTogetherAndShareExactQuotas(t *testing.T) {
	t.Parallel()
	const quota = 10
	settings := fmt.Sprintf("%srelay.mailboxes = %d\nmail.daily_quota = %[2]d\n", oneApp, quota)
	nodes := startNodes(t, settings, slices.Repeat([]string{postgresURL(startPostgres(t).addr)}, 6)...)
	key := apiKey(nodes[0].key("default"))

	for refusal, next := range map[int]func(int) request{
		http.StatusInsufficientStorage: func(int) request { return newRelayBox().claim() },
		http.StatusTooManyRequests:     func(i int) request { return key.submit(fmt.Sprint(i), plainMail("text")) },
	} {
		var accepted atomic.Int64
		var clients sync.WaitGroup
		for i := range 6 * quota {
			clients.Go(func() {
				answer, err := next(i).try(t.Context(), &http.Transport{DisableKeepAlives: true}, nodes[i%len(nodes)].url)
				if answer.status == http.StatusCreated {
					accepted.Add(1)
				} else if answer.status != refusal {
					t.Errorf("status %d, want %d: %s %v", answer.status, refusal, answer.body, err)
				}
			})
		}
		if clients.Wait(); accepted.Load() != quota {
			t.Errorf("%d were accepted before the %d, want %d", accepted.Load(), refusal, quota)
		}
	}
}

// startPgBouncer returns the URL of a pooler in front of the database.
func startPgBouncer(t *testing.T, database *postgres, mode string) string {
	t.Helper()
	a, addr := newAccount(t), freeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	_, databasePort, _ := net.SplitHostPort(database.addr)
	settings := filepath.Join(a.dir, "pgbouncer.ini")
	writeFile(t, settings, fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = %s
`, databasePort, port, mode))
	a.share(settings)
	awaitPort(t, a.spawn("pgbouncer", settings), addr)
	return postgresURL(addr)
}

func TestClusterBehindPgBouncer(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "pgbouncer")
	database := startPostgres(t)

	url := startPgBouncer(t, database, "session")
	nodes := startNodes(t, oneApp, url, url)
	box := newRelayBox()
	nodes[0].do(box.claim()).want(t, http.StatusCreated)
	watcher := nodes[1].watch(box)
	nodes[0].do(box.put(1, "one")).want(t, http.StatusCreated)
	wantAnnounced(t, watcher, "1")
	nodes[1].do(apiKey(nodes[0].key("default")).submit("key", plainMail("one"))).want(t, http.StatusCreated)

	// LISTEN would succeed there, and no watcher would ever wake.
	refused := newServer(t, oneApp)
	refused.database = startPgBouncer(t, database, "transaction")
	refused.launch().wantFailure("pool_mode = session")
}
