package disktest

import (
	"bytes"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
)

type file struct {
	fs     *FS
	node   *node
	name   string
	flag   int
	offset int64
	closed atomic.Bool
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	f.offset += int64(n)
	if n > 0 {
		return n, nil
	}
	return n, err
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if f.closed.Load() {
		return 0, fs.ErrClosed
	}
	if len(p) == 0 {
		return 0, nil
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return bytes.NewReader(f.node.data).ReadAt(p, offset)
}

func (f *file) Write(p []byte) (int, error) {
	if f.flag&os.O_APPEND != 0 {
		f.offset = f.size()
	}
	n, err := f.WriteAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.edit(Write, edit{offset: offset, data: bytes.Clone(p)}); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *file) Erase(offset, length int64) error {
	length = max(min(length, f.size()-offset), 0)
	return f.edit(Write, edit{offset: offset, data: make([]byte, length)})
}

func (f *file) Truncate(size int64) error {
	return f.edit(Truncate, edit{offset: size, truncate: true})
}

func (f *file) edit(kind Kind, e edit) error {
	return f.fs.perform(kind, f.name, func() error {
		growth := e.offset + int64(len(e.data)) - int64(len(f.node.data))
		switch {
		case f.closed.Load():
			return fs.ErrClosed
		case f.flag&(os.O_WRONLY|os.O_RDWR) == 0:
			return syscall.EBADF
		case growth > 0 && f.fs.capacity != math.MaxInt64 && growth > f.fs.capacity-f.fs.root.size():
			return syscall.ENOSPC
		}
		f.node.data = e.apply(f.node.data)
		f.node.edits = append(f.node.edits, e)
		return nil
	})
}

// Sync that fails gives up on the writes before it, as Linux does: they can
// still be read, but no later Sync saves them.
func (f *file) Sync() error {
	err := f.fs.perform(Sync, f.name, func() error {
		if f.closed.Load() {
			return fs.ErrClosed
		}
		for _, e := range f.node.edits {
			f.node.syncedData = e.apply(f.node.syncedData)
		}
		f.node.edits = nil
		return nil
	})
	if err != nil {
		f.fs.mu.Lock()
		defer f.fs.mu.Unlock()
		f.node.edits = nil
	}
	return err
}

func (f *file) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += f.offset
	case io.SeekEnd:
		offset += f.size()
	}
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	f.offset = offset
	return offset, nil
}

func (f *file) size() int64 {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return int64(len(f.node.data))
}

func (f *file) Stat() (fs.FileInfo, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return f.node.info(f.name), nil
}

func (f *file) Close() error {
	if f.closed.Swap(true) {
		return fs.ErrClosed
	}
	return nil
}

type info struct {
	name string
	size int64
	mode fs.FileMode
}

func (n *node) info(name string) info { return info{filepath.Base(name), int64(len(n.data)), n.mode} }

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return i.mode }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.mode.IsDir() }
func (i info) Sys() any           { return nil }
