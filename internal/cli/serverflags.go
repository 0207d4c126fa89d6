package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/postern-relay/postern/internal/config"
	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/store"
)

// serverFlags say which server a command is about.
type serverFlags struct {
	process              *Process
	data, file, database string
}

// addServerFlags gives cmd and its subcommands --data, --config and --database.
// Their variables are not the flags' defaults, or --help would print a password.
func addServerFlags(p *Process, cmd *cobra.Command) *serverFlags {
	f := &serverFlags{process: p}
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.data, "data", "", "the server's data `DIR` (default $POSTERN_DATA, else ./postern-data)")
	flags.StringVar(&f.file, "config", "", "the settings `FILE` (default $POSTERN_CONFIG, else postern.toml in the data directory)")
	flags.StringVar(&f.database, "database", "", "a PostgreSQL `URL` (default $POSTERN_DATABASE, else as in the settings)")
	return f
}

func (f *serverFlags) source() config.Source {
	getenv := f.process.Getenv
	return config.Source{
		Data:     cmp.Or(f.data, getenv("POSTERN_DATA"), "postern-data"),
		File:     cmp.Or(f.file, getenv("POSTERN_CONFIG")),
		Database: cmp.Or(f.database, getenv("POSTERN_DATABASE")),
		Getenv:   getenv,
	}
}

// open opens the store of an existing server, which may be running. The
// settings come without their secrets.
func (f *serverFlags) open(ctx context.Context) (*config.Settings, *store.Store, error) {
	source := f.source()
	if _, err := os.Stat(source.Data); errors.Is(err, fs.ErrNotExist) && source.File == "" && source.Database == "" {
		return nil, nil, errNoServer(source)
	}
	return f.create(ctx)
}

func errNoServer(source config.Source) error {
	return withHint(fmt.Errorf("there is no server in %s", source.Data),
		`name its data directory with --data, or start one with "postern serve"`)
}

// create is open for a store that need not exist yet.
func (f *serverFlags) create(ctx context.Context) (*config.Settings, *store.Store, error) {
	source := f.source()
	source.StoreOnly = true
	settings, err := config.Load(source)
	if err != nil {
		return nil, nil, err
	}
	warnings := slog.NewTextHandler(f.process.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})
	st, err := openStore(ctx, settings, slog.New(warnings))
	return settings, st, err
}

func openStore(ctx context.Context, settings *config.Settings, log *slog.Logger) (*store.Store, error) {
	return store.Open(ctx, db.Options{Dir: settings.Data, URL: settings.Database, Reserve: settings.DiskReserve, Log: log})
}
