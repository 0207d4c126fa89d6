package journal

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/postern-relay/postern/internal/disk"
)

// slack is how much a journal may hold beyond twice its live records. With it,
// rewriting costs a constant amount for each byte appended.
const slack = 256 << 10

// Records gives add each record of a new journal.
type Records func(add func(record []byte) error) error

// Create makes an empty journal, durably, in place of any other.
func Create(fsys disk.FS, path string, owner uint64) error {
	return New(fsys, path, owner, nil).replace(func(func([]byte) error) error { return nil })
}

// Bloated reports whether to rewrite a journal whose state needs live bytes.
func (j *Journal) Bloated(live int64) bool { return j.end > 2*live+slack }

// Rewrite replaces the open journal by one with the given records, which must
// add up to the same state. It leaves the journal closed.
func (j *Journal) Rewrite(records Records) error {
	defer j.Close()
	return j.replace(records)
}

func (j *Journal) replace(records Records) error {
	temp := j.path + disk.TempSuffix
	file, err := j.fsys.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(j.fill(file, records), file.Close()); err == nil {
		j.Close() // Windows cannot replace an open file
		err = j.fsys.Rename(temp, j.path)
	}
	if err != nil {
		_ = j.fsys.Remove(temp) // the first failure is the one to report
		return err
	}
	return j.fsys.SyncDir(filepath.Dir(j.path))
}

func (j *Journal) fill(file disk.File, records Records) error {
	h := header{owner: j.owner, generation: rand.Uint64(), synced: headerSize}
	w := bufio.NewWriterSize(io.NewOffsetWriter(file, headerSize), bufferSize)
	err := records(func(record []byte) error {
		n, err := w.Write(appendRecord(w.AvailableBuffer(), record))
		h.synced += int64(n)
		return err
	})
	if err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	if _, err := file.WriteAt(h.bytes(), 0); err != nil {
		return err
	}
	return file.Sync()
}

// Snapshot returns the journal at path as it is now, whatever is appended or
// rewritten later. It needs no lock.
func Snapshot(fsys disk.FS, path string) (io.ReadCloser, error) {
	file, err := fsys.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	// The header comes first, so that it promises no more than the size allows.
	h, err := readHeader(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	records := io.NewSectionReader(file, headerSize, info.Size()-headerSize)
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(h.bytes()), records), file}, nil
}
