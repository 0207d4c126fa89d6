package link

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/postern-relay/postern/internal/journal"
)

// Snapshot gives add each file that a backup of the home needs, by its slash
// path under the home. Each link is copied as it was at one moment, and stays
// in use meanwhile. To restore, write the files into an empty home, readable by
// their owner alone: they hold the links' keys.
func (h *Home) Snapshot(ctx context.Context, add func(path string, content io.Reader) error) error {
	names, err := h.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		l, err := h.Link(name)
		if err == nil {
			err = l.snapshot(ctx, add)
		}
		if err != nil && !errors.Is(err, ErrNotFound) { // or it has just been unpaired
			return err
		}
	}
	return nil
}

func (l *Link) snapshot(ctx context.Context, add func(string, io.Reader) error) error {
	files := map[string]io.ReadCloser{}
	defer func() {
		for _, file := range files {
			_ = file.Close() // only read from
		}
	}()
	if err := l.openState(ctx, files); err != nil {
		return l.stateError(err)
	}
	// The identity goes last, so that a restore that is cut short leaves no link.
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(path string) bool { return path == identityName })
	for _, path := range append(paths, identityName) {
		if err := errors.Join(ctx.Err(), add(l.name+"/"+path, files[path])); err != nil {
			return err
		}
	}
	return nil
}

// openState adds the link's files to files. The ledger comes before the outbox:
// whatever a handler sent before its message was accepted is then in the copy.
func (l *Link) openState(ctx context.Context, files map[string]io.ReadCloser) error {
	ledger, err := journal.Snapshot(l.home.fsys, l.path(ledgerName))
	if err != nil {
		return err
	}
	files[ledgerName] = ledger
	id, err := l.home.fsys.OpenFile(l.path(identityName), os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	files[identityName] = id
	return l.outbox.Snapshot(ctx, files)
}
