// Command bench runs postern and its peers side by side, in turns, each
// syncing before it answers. It needs Linux, redis-server, GMime's headers
// and, for Postfix, root. All of its load stays on loopback.
//
//	go run . -write ../docs/performance.md    # every suite but the long ones
//	go run . relay mail                       # some suites, to standard output
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

type suite struct {
	name string
	run  func(*bench) error
	long bool // runs only when named
}

func suites() []suite {
	return []suite{
		{name: "relay", run: (*bench).relay},
		{name: "mailboxes", run: (*bench).manyMailboxes},
		{name: "alone", run: (*bench).loneClient},
		{name: "watchers", run: (*bench).idleWatchers},
		{name: "mail", run: (*bench).mail},
		{name: "delivery", run: (*bench).delivery},
		{name: "parser", run: (*bench).parser},
		{name: "commands", run: (*bench).commands},
		{name: "neighbours", run: (*bench).neighbours},
		{name: "backup", run: (*bench).largeStore},
		{name: "cluster", run: (*bench).cluster},
		{name: "expiry", run: (*bench).expiry, long: true},
		{name: "churn", run: (*bench).churn, long: true},
		{name: "soak", run: (*bench).soak, long: true},
	}
}

// bench is one run's settings, and the table of the suite that is running.
type bench struct {
	ctx      context.Context
	dir      string
	postern  string
	turn     time.Duration
	rounds   int
	length   time.Duration
	only     string
	corpus   string
	postgres string

	table table
}

func main() {
	log.SetFlags(0)
	if len(os.Args) == 3 && os.Args[1] == noOpCommand {
		log.Fatal(serveNoOp(os.Args[2]))
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	b := &bench{}
	page := flag.String("write", "", "the Markdown `page` whose tables and chart to replace")
	flag.StringVar(&b.dir, "dir", "/var/tmp", "a `directory` on the disk to measure")
	flag.StringVar(&b.postern, "postern", "", "the `binary` to measure (default: build one)")
	flag.DurationVar(&b.turn, "turn", 3*time.Second, "how long each turn lasts")
	flag.IntVar(&b.rounds, "rounds", 3, "turns for each program; the median counts")
	flag.DurationVar(&b.length, "length", 0, "how long the long suites last (default: churn 10m, soak 30m)")
	flag.StringVar(&b.only, "only", "", "measure postern alone, on the work whose name has this `text`")
	flag.StringVar(&b.corpus, "corpus", "", "a `glob` of real messages for the parser suite")
	flag.StringVar(&b.postgres, "postgres", "", "a PostgreSQL `URL` for the cluster and churn suites")
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(suites(), func(s suite) bool { return s.name == name }) {
			return fmt.Errorf("there is no suite %q", name)
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.ctx = ctx
	if b.dir, err = os.MkdirTemp(b.dir, "postern-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if err := os.Chmod(b.dir, 0o755); err != nil { // Postfix drops its privileges
		return err
	}
	if b.postern == "" {
		if b.postern, err = b.build("..", "./cmd/postern", "postern"); err != nil {
			return err
		}
	}

	for _, s := range suites() {
		if !slices.Contains(flag.Args(), s.name) && (flag.NArg() > 0 || s.long) {
			continue
		}
		b.table = table{}
		if err := s.run(b); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Printf("\n%s\n\n%s", s.name, b.table.markdown())
		if *page != "" && len(b.table.rows) > 0 {
			if err := updatePage(*page, s.name, b.table); err != nil {
				return err
			}
		}
	}
	return nil
}

// build compiles a package of the module in dir, once a run.
func (b *bench) build(dir, pkg, name string) (string, error) {
	binary := filepath.Join(b.dir, name)
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	cmd := exec.CommandContext(b.ctx, "go", "build", "-o", binary, pkg)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, os.Stderr, append(os.Environ(), "CGO_ENABLED=0")
	return binary, cmd.Run()
}
