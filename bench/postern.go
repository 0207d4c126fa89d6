package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

const (
	appID      = "019a0d4e-6b1c-7f3a-9c2d-5e8f7a6b4c3d"
	otherAppID = "019a0d4e-6b1c-7f3a-9c2d-5e8f7a6b4c3e"
)

// setup is what a suite changes in postern's settings.
type setup struct {
	app      string // TOML under the app's heading
	database string // a PostgreSQL server, on which the store gets a new schema
	shared   bool   // the database is another node's: use it as it is
}

type server struct {
	*process
	admin, smtp string
	database    string
	key         string
}

// startPostern leaves every setting but the rate limits at its default.
func (b *bench) startPostern(with setup) (s *server, err error) {
	s = &server{database: with.database}
	if s.process, err = b.newProcess(); err != nil {
		return nil, err
	}
	var adminErr error
	s.admin, adminErr = freeAddress()
	if s.smtp, err = freeAddress(); err != nil || adminErr != nil {
		return nil, errors.Join(err, adminErr)
	}
	if with.database != "" && !with.shared {
		if s.database, s.cleanUp, err = newSchema(b.ctx, with.database); err != nil {
			return nil, err
		}
	}
	settings := fmt.Sprintf("listen = %q\nadmin_listen = %q\nsmtp_listen = %q\nrate_limits = false\n", s.address, s.admin, s.smtp)
	if s.database != "" {
		settings += fmt.Sprintf("database = %q\n", s.database)
	}
	settings += fmt.Sprintf("apps.other.id = %q\n[apps.default]\nid = %q\n%s\n", otherAppID, appID, cmp.Or(with.app, "mail.catch = true"))
	if err := os.WriteFile(filepath.Join(s.dir, "postern.toml"), []byte(settings), 0o600); err != nil {
		return nil, err
	}
	if s.key, err = b.command(s, "key", "create", "--app", "default", "--scope", "submit,read,admin"); err != nil {
		return nil, err
	}
	return s, s.start(b.postern, append([]string{"serve"}, s.flags()...)...)
}

func (s *server) flags() []string {
	return []string{"--data", filepath.Join(s.dir, "data"), "--config", filepath.Join(s.dir, "postern.toml")}
}

// command runs a command about the server, and returns its output.
func (b *bench) command(s *server, args ...string) (string, error) {
	cmd := exec.CommandContext(b.ctx, b.postern, slices.Concat(args[:1], s.flags(), args[1:])...)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", args[0], err, &complaint)
	}
	return strings.TrimSpace(string(output)), nil
}

// onPostern makes a turn of a measurement on a fresh server.
func (b *bench) onPostern(with setup, measure func(*server) (float64, error)) func() (reading, error) {
	return func() (reading, error) {
		s, err := b.startPostern(with)
		if err != nil {
			return reading{}, err
		}
		return s.measure(func() (float64, error) { return measure(s) })
	}
}

func newSchema(ctx context.Context, server string) (database string, drop func(), err error) {
	address, err := url.Parse(server)
	if err != nil {
		return "", nil, err
	}
	schema, query := "bench_"+strings.ToLower(rand.Text()), address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	drop = func() { _ = runSQL(context.WithoutCancel(ctx), server, "DROP SCHEMA "+schema+" CASCADE") }
	return address.String(), drop, runSQL(ctx, server, "CREATE SCHEMA "+schema)
}

// runSQL runs a statement, and scans its row into dest if there is any.
func runSQL(ctx context.Context, database, sql string, dest ...any) error {
	conn, err := pgx.Connect(ctx, database)
	if err != nil {
		return err
	}
	if len(dest) > 0 {
		err = conn.QueryRow(ctx, sql).Scan(dest...)
	} else {
		_, err = conn.Exec(ctx, sql)
	}
	return errors.Join(err, conn.Close(ctx))
}
