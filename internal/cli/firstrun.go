package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/config"
	"github.com/postern-relay/postern/internal/disk"
	"github.com/postern-relay/postern/internal/store"
)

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

func adminKeyFile(settings *config.Settings) string { return filepath.Join(settings.Data, "admin.key") }

// saveFirstKey gives a store that has never had an API key one for the first
// app. Revoked keys count, so an operator who has removed it gets no other.
func saveFirstKey(ctx context.Context, settings *config.Settings, st *store.Store) error {
	keyring := apikey.New(st.Keys())
	if keys, err := keyring.List(ctx); err != nil || len(keys) > 0 {
		return err
	}
	_, token, err := keyring.Create(ctx, uuid.MustParse(settings.Apps[0].ID), apikey.All, "admin.key")
	if err != nil {
		return err
	}
	return disk.WriteFile(disk.OS{}, adminKeyFile(settings), []byte(token+"\n"))
}
