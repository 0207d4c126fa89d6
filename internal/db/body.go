package db

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/postern-relay/postern/internal/disk"
)

// maxInline is the largest body that SQLite keeps in its row. Above it, the
// log's second sync costs less than writing each page twice and zeroing it.
const maxInline = 16 << 10

// A Body is the columns body, extent and size of a table that holds bodies.
// Such a table needs an index on extent. To erase a body, delete its row or
// set extent to NULL; its bytes leave the files within seconds.
type Body struct {
	Inline []byte
	Extent int64 // 0 if the body is inline
	Size   int64
}

// Staged is a body that is ready for a row to name it.
type Staged struct {
	body    Body
	release func()
}

// Stage prepares data for storing. On SQLite a large body goes to an
// append-only log and is synced; other bodies stay inline, and data must not
// change before [DB.Write] returns. Call Release after that, whatever the result.
func (d *DB) Stage(ctx context.Context, data []byte) (Staged, error) {
	size := int64(len(data))
	if d.bodies == nil || !d.bodies.Writable() || size <= maxInline {
		if data == nil {
			data = []byte{}
		}
		return Staged{body: Body{Inline: data, Size: size}}, nil
	}
	if err := ctx.Err(); err != nil {
		return Staged{}, err
	}
	extent, release, err := d.bodies.Append(data)
	switch {
	case disk.IsFull(err):
		return Staged{}, fmt.Errorf("%w: %w", ErrFull, err)
	case err != nil:
		return Staged{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return Staged{body: Body{Extent: extent, Size: size}, release: release}, nil
}

// Inline returns the value for the column body.
func (s Staged) Inline() []byte { return s.body.Inline }

// Extent returns the value for the column extent.
func (s Staged) Extent() any {
	if s.body.Extent == 0 {
		return nil
	}
	return s.body.Extent
}

// Size returns the value for the column size.
func (s Staged) Size() int64 { return s.body.Size }

// Release lets the body be erased unless a row names it.
func (s Staged) Release() {
	if s.release != nil {
		s.release()
	}
}

// OpenBody returns a reader of the body, which stays whole until it is closed.
// It fails with [ErrErased] if the row has gone since it was read.
func (d *DB) OpenBody(b Body) (io.ReadCloser, error) {
	if b.Extent == 0 {
		return io.NopCloser(bytes.NewReader(b.Inline)), nil
	}
	return d.bodies.Open(b.Extent, b.Size)
}

// ReadBody returns the whole body, or fails as [DB.OpenBody] does.
func (d *DB) ReadBody(b Body) ([]byte, error) {
	if b.Extent == 0 {
		return b.Inline, nil
	}
	r, err := d.OpenBody(b)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data := make([]byte, b.Size)
	_, err = io.ReadFull(r, data)
	return data, err
}
