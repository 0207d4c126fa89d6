package backup

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/disk"
)

// Files gives add each file to go in a backup, by its path in the data directory.
type Files func(add func(path string, content io.Reader) error) error

// Save writes a backup to the named file, and returns once it is on disk. It
// holds all that was committed before the call. An earlier backup of that name
// is replaced only by a whole one, and any other file is left alone.
func Save(ctx context.Context, fsys disk.FS, name string, d *db.DB, files Files) error {
	if err := checkReplaceable(fsys, name); err != nil {
		return err
	}
	return disk.Replace(fsys, name, func(w io.Writer) error {
		e := newEncoder(w)
		if err := writeTables(ctx, e, d); err != nil {
			return err
		}
		if err := files(func(path string, content io.Reader) error { return writeFile(e, path, content) }); err != nil {
			return err
		}
		return e.finish()
	})
}

func checkReplaceable(fsys disk.FS, name string) error {
	f, err := fsys.OpenFile(name, os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && (info.Size() == 0 || !errors.Is(checkHeader(f), ErrNotBackup)) {
		return nil
	}
	return fmt.Errorf("%s exists and is %w", name, ErrNotBackup)
}

func writeTables(ctx context.Context, e *encoder, d *db.DB) error {
	version, err := d.Version(ctx)
	if err != nil {
		return err
	}
	tables, err := d.Tables(ctx)
	if err != nil {
		return err
	}
	if err := e.record(kindVersion, binary.AppendUvarint(nil, uint64(version))); err != nil {
		return err
	}
	return d.Snapshot(ctx, func(snapshot db.Reader) error {
		for _, table := range tables {
			if err := writeTable(ctx, e, d, snapshot, table); err != nil {
				return fmt.Errorf("table %s: %w", table.Name, err)
			}
		}
		return nil
	})
}

func writeTable(ctx context.Context, e *encoder, d *db.DB, snapshot db.Reader, table db.Table) error {
	names := table.ColumnNames()
	payload := appendBytes(nil, []byte(table.Name))
	for _, name := range names {
		payload = appendBytes(payload, []byte(name))
	}
	if err := e.record(kindTable, payload); err != nil {
		return err
	}

	cells, dest := make([]cell, len(names)), make([]any, len(names))
	for i, column := range table.Columns {
		if dest[i] = &cells[i].integer; column.Type == db.Text || column.Type == db.Bytes {
			dest[i] = &cells[i].bytes
		}
	}
	at := findBody(names)
	return snapshot.Query(ctx, `SELECT `+quoteAll(names)+` FROM `+table.Name, nil, func(r db.Record) error {
		err := r.Scan(dest...)
		if err == nil && at.present() && cells[at.extent].integer != nil {
			cells[at.body].bytes, err = d.ReadBody(db.Body{Extent: *cells[at.extent].integer, Size: *cells[at.size].integer})
			cells[at.extent].integer = nil
		}
		if err != nil {
			return err
		}
		payload = payload[:0]
		for _, c := range cells {
			payload = c.appendTo(payload)
		}
		return e.record(kindRow, payload)
	})
}

// A cell with neither field is NULL.
type cell struct {
	integer *int64
	bytes   []byte
}

func (c cell) appendTo(b []byte) []byte {
	switch {
	case c.integer != nil:
		return appendInteger(b, *c.integer)
	case c.bytes != nil:
		return appendBytes(b, c.bytes)
	}
	return append(b, tagNull)
}

// bodyColumns are the places of a [db.Body] in a row.
type bodyColumns struct{ body, extent, size int }

func findBody(names []string) bodyColumns {
	return bodyColumns{slices.Index(names, "body"), slices.Index(names, "extent"), slices.Index(names, "size")}
}

func (c bodyColumns) present() bool { return min(c.body, c.extent, c.size) >= 0 }

func quoteAll(names []string) string { return `"` + strings.Join(names, `", "`) + `"` }

func writeFile(e *encoder, path string, content io.Reader) error {
	if err := e.record(kindFile, []byte(path)); err != nil {
		return err
	}
	_, err := io.Copy(dataWriter{e}, content)
	return err
}

type dataWriter struct{ *encoder }

func (w dataWriter) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, 1<<20) {
		if err := w.record(kindData, chunk); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
