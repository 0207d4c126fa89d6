package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/postern-relay/postern/internal/backup"
	"github.com/postern-relay/postern/internal/config"
	"github.com/postern-relay/postern/internal/disk"
	"github.com/postern-relay/postern/link"
)

// linksInBackup is the folder of a backup that holds the device routes' links.
const linksInBackup = "links"

func newBackupCommand(p *Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the whole store to one file",
		Long: `Copy the store, the settings and the device routes' links to one file.

The server may be running: the backup has all that it acknowledged before the
command began. The file holds mail and link keys, so keep it private.`,
		Example: "  postern backup /backups/postern.bak",
		Args:    cobra.ExactArgs(1),
	}
	flags := addServerFlags(p, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return saveBackup(cmd.Context(), p, flags, args[0])
	}
	return cmd
}

func saveBackup(ctx context.Context, p *Process, flags *serverFlags, name string) error {
	settings, st, err := flags.open(ctx, false)
	if err != nil {
		return err
	}
	err = errors.Join(backup.Save(ctx, disk.OS{}, name, st.DB(), serverFiles(ctx, settings)), st.Close())
	if errors.Is(err, backup.ErrNotBackup) {
		return withHint(err, "choose another name: only an earlier backup is replaced")
	} else if err != nil {
		return err
	}
	saved, err := os.Stat(name)
	if err == nil {
		p.notef("Saved %s in %s.", humanize.Bytes(uint64(saved.Size())), name)
	}
	return err
}

func serverFiles(ctx context.Context, settings *config.Settings) backup.Files {
	return func(add func(string, io.Reader) error) error {
		if settings.File != "" {
			text, err := os.ReadFile(settings.File)
			if err == nil {
				err = add(backup.SettingsFile, bytes.NewReader(text))
			}
			if err != nil {
				return err
			}
		}
		home, err := link.Open(settings.LinksDir(), link.Options{})
		if err != nil {
			return err
		}
		defer home.Close()
		return home.Snapshot(ctx, func(path string, content io.Reader) error { return add(linksInBackup+"/"+path, content) })
	}
}
