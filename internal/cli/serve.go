package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/postern-relay/postern/internal/config"
	"github.com/postern-relay/postern/internal/disk"
	"github.com/postern-relay/postern/internal/server"
	"github.com/postern-relay/postern/internal/store"
)

func newServeCommand(p *Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the relay and the mail API",
		Long: `Run the relay and the mail API.

The first run creates the data directory, with a settings file, the database
and an API key in admin.key. SIGHUP reloads apps and routes. SIGTERM or Ctrl-C
lets requests finish, and ends the server within ten seconds.`,
		Example: `  postern serve
  postern serve --data /var/lib/postern --config /etc/postern.toml`,
		Args: cobra.NoArgs,
	}
	flags := addServerFlags(p, cmd)
	listen := cmd.Flags().String("listen", "", "the `ADDR` of both APIs (default as in the settings, else 127.0.0.1:8080)")
	admin := cmd.Flags().String("admin-listen", "", "the `ADDR` of the console and metrics (default as in the settings, else 127.0.0.1:8081)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		source := flags.source()
		source.Listen, source.AdminListen = *listen, *admin
		return serve(cmd.Context(), p, source)
	}
	return cmd
}

func serve(ctx context.Context, p *Process, source config.Source) (err error) {
	// Before anything slow: a SIGHUP that nobody asked for ends the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	lock, err := claimDataDir(source, config.FirstFile())
	if err != nil {
		return err
	}
	defer lock.Close()
	load := func() (*config.Settings, error) { return config.Load(source) }
	settings, err := load()
	if err != nil {
		return err
	}
	log := newLogger(p.Stderr, settings)
	options := storeOptions(settings)
	options.Log = log
	st, err := store.Open(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()

	srv, err := server.New(settings, st, log)
	if e, ok := errors.AsType[*server.ListenError](err); ok {
		return withHint(err, "choose another address with %s in %s", e.Setting, settings.File)
	} else if err != nil {
		return err
	}
	welcome(p.Stdout, settings, srv)

	done := make(chan error)
	go func() { done <- srv.Run(ctx) }()
	for {
		select {
		case <-hangups:
			srv.Reload(load)
		case err := <-done:
			return err
		}
	}
}

// claimDataDir makes the data directory this process's own, and gives a new
// one its settings file.
func claimDataDir(source config.Source, settings []byte) (io.Closer, error) {
	fsys := disk.OS{}
	if err := disk.MkdirAll(fsys, source.Data); err != nil {
		return nil, withHint(err, "name a directory that this user can write with --data")
	}
	lock, err := fsys.TryLock(filepath.Join(source.Data, "serve.lock"), disk.Exclusive)
	if errors.Is(err, disk.ErrLocked) {
		return nil, withHint(fmt.Errorf("another server is running in %s", source.Data),
			"stop it, or give this one a directory of its own with --data")
	} else if err != nil {
		return nil, err
	}
	if _, err := os.Lstat(source.Path()); source.File == "" && errors.Is(err, fs.ErrNotExist) && settings != nil {
		if err := disk.WriteFile(fsys, source.Path(), settings); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
	}
	return lock, nil
}

func newLogger(w io.Writer, settings *config.Settings) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.LogLevel}
	if settings.LogJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
