package link

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/postern-relay/postern/internal/archive"
	"github.com/postern-relay/postern/internal/outbox"
	"github.com/postern-relay/postern/internal/wire"
)

// maxInline is the largest message of a framed link that goes in the outbox's
// journal. A larger one is worth a file and the syncs that it takes.
const maxInline = 256 << 10

// A Result says what became of messages that are now safe.
type Result struct {
	// Repeated counts those that were left out, as their keys were taken.
	Repeated int

	// Delay is nil if [Link.Send] got them all to the relay. Otherwise it wraps
	// [ErrQueued] and the cause, and a later flush carries on.
	Delay error
}

// Queue puts messages in the outbox, all or none, and returns once they are on
// disk. It does not use the network. A file is copied, so it may then change
// or go. Many messages in one call share one sync.
func (l *Link) Queue(ctx context.Context, messages ...Outgoing) (Result, error) {
	q := queuing{Link: l}
	if err := q.run(ctx, messages); err != nil {
		return Result{}, err
	}
	l.news.ring()
	return Result{Repeated: q.repeated}, nil
}

// A queuing is one call's work of taking messages in.
type queuing struct {
	*Link
	mayReadInPlace bool

	batch    *outbox.Batch
	added    outbox.Span
	repeated int
	inPlace  bool
}

func (q *queuing) run(ctx context.Context, messages []Outgoing) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	q.batch = q.outbox.NewBatch(len(messages))
	defer q.batch.Close()
	for i := range messages {
		if err := q.add(ctx, &messages[i]); err != nil {
			return q.stateError(err)
		}
	}
	added, repeated, err := q.batch.Commit(ctx)
	q.added, q.repeated = added, q.repeated+repeated
	return q.stateError(err)
}

func (q *queuing) add(ctx context.Context, m *Outgoing) (err error) {
	limit := maxInline
	if q.Raw() {
		if limit = wire.MaxPlaintext; m.isFile || m.Supersedes != "" {
			return fmt.Errorf("files and superseding need a framed link: %w", ErrRaw)
		}
	}
	data := m.data
	if m.reader != nil && !m.isFile {
		if data, err = io.ReadAll(io.LimitReader(m.reader, int64(limit)+1)); err != nil {
			return err
		}
	}
	switch {
	case !m.isFile && len(data) <= limit:
		q.batch.Add(m.labels(), data)
		return nil
	case q.Raw():
		return fmt.Errorf("%w, which carries %d bytes", ErrTooLarge, limit)
	}
	// The commit checks the key too, but by then the copy would have been made.
	if taken, err := q.outbox.Taken(ctx, m.Key); taken || err != nil {
		q.repeated++
		return err
	}
	return q.addLarge(ctx, m, data)
}

// addLarge adds what needs a file of its own. The start of a stream is in data.
func (q *queuing) addLarge(ctx context.Context, m *Outgoing, data []byte) error {
	source := outbox.Source{Labels: m.labels(), Name: m.name}
	switch {
	case m.isPath:
		return q.addPath(ctx, source)
	case m.isFile && len(m.name) > archive.MaxPath:
		return fmt.Errorf("a file's name has at most %d bytes", archive.MaxPath)
	case m.isFile:
		return q.batch.AddFile(ctx, source, m.reader)
	case m.reader == nil:
		return q.batch.AddStream(ctx, source, bytes.NewReader(data))
	}
	return q.batch.AddStream(ctx, source, io.MultiReader(bytes.NewReader(data), m.reader))
}

func (q *queuing) addPath(ctx context.Context, source outbox.Source) error {
	// Stat comes first, since Abs would take an empty path for the current folder.
	if _, err := os.Stat(source.Name); err != nil {
		return err
	}
	path, err := filepath.Abs(source.Name)
	if err != nil {
		return err
	}
	listing, err := archive.List(ctx, path, func(skipped string) {
		q.notice(NotSent, "%q is left out: only plain files and folders are sent", skipped)
	})
	if err != nil {
		return err
	}
	source.Name = filepath.Base(path)
	top, size := listing.Entries[0], listing.Size()
	source.Progress = func(done int64) {
		q.progress(Progress{Stage: Copying, Name: source.Name, Done: done, Total: size})
	}
	defer source.Progress(size)

	inOutbox, onDisk, err := q.batch.Room(ctx, source.Labels)
	switch fits := size <= min(inOutbox, onDisk); {
	case err != nil:
		return err
	case !fits && q.mayReadInPlace && (top.Folder || top.Size > 0): // a pipe can be read only once
		q.inPlace = true
		q.notice(Delayed, "there is no room for a copy of %q: leave it as it is until the other device has received it", source.Name)
		return q.batch.AddInPlace(ctx, source, listing)
	case size > inOutbox:
		return fmt.Errorf("%w: %q takes %s", ErrOutboxFull, source.Name, humanize.IBytes(uint64(size)))
	case !fits:
		return fmt.Errorf("%w: a copy of %q takes %s", ErrDiskFull, source.Name, humanize.IBytes(uint64(size)))
	case top.Folder:
		return q.batch.AddCopy(ctx, source, listing)
	}
	// One file is read to its end, as a pipe's or a device's size says nothing.
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return q.batch.AddFile(ctx, source, file)
}
