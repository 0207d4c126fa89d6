// Package disk is the file layer under everything that must survive a power
// cut. Code written against [FS] runs on [OS], and in tests on a simulated
// disk that forgets whatever was not synced.
package disk

import (
	"errors"
	"io"
	"io/fs"
)

// ErrLocked reports a lock that another holder has.
var ErrLocked = errors.New("locked by another process")

// FS is a file system. The methods that package os also has behave as they
// do there. A new, renamed or removed name is durable only after SyncDir.
type FS interface {
	OpenFile(name string, flag int, perm fs.FileMode) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	Mkdir(name string, perm fs.FileMode) error
	ReadDir(name string) ([]fs.DirEntry, error)
	Stat(name string) (fs.FileInfo, error)
	SyncDir(name string) error

	// TryLock locks the named file, creating it if need be, or fails with
	// ErrLocked. Closing the result unlocks it, as does the process's end.
	TryLock(name string, mode LockMode) (io.Closer, error)

	// Free returns how many more bytes the volume holding name can take.
	Free(name string) (int64, error)
}

// File is an open file. What is written is durable only after Sync.
type File interface {
	io.ReadWriteSeeker
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (fs.FileInfo, error)
	Truncate(size int64) error
	Sync() error

	// Erase makes a range inside the file read as zeros, and gives its
	// space back where the file system can.
	Erase(offset, length int64) error
}

// LockMode says who else may hold a lock.
type LockMode int

// Any number of Shared holders exclude an Exclusive one, and the reverse.
const (
	Exclusive LockMode = iota
	Shared
)
