package disk

import (
	"io"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// OS is the operating system's file system.
type OS struct{}

// OpenFile implements [FS].
func (OS) OpenFile(name string, flag int, perm fs.FileMode) (File, error) {
	f, err := os.OpenFile(name, flag, perm)
	if err != nil {
		return nil, err
	}
	return OSFile{f}, nil
}

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements [FS].
func (OS) Remove(name string) error { return os.Remove(name) }

// Mkdir implements [FS].
func (OS) Mkdir(name string, perm fs.FileMode) error { return os.Mkdir(name, perm) }

// ReadDir implements [FS].
func (OS) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(name) }

// Stat implements [FS].
func (OS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// TryLock implements [FS].
func (OS) TryLock(name string, mode LockMode) (io.Closer, error) {
	lock := flock.New(name)
	try := lock.TryLock
	if mode == Shared {
		try = lock.TryRLock
	}
	locked, err := try()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, &fs.PathError{Op: "lock", Path: name, Err: ErrLocked}
	}
	return lock, nil
}

// OSFile is the [File] that [OS] opens.
type OSFile struct{ *os.File }

func (f OSFile) writeZeros(offset, length int64) error {
	zeros := make([]byte, min(length, 256<<10))
	for end := offset + length; offset < end; {
		n, err := f.WriteAt(zeros[:min(end-offset, int64(len(zeros)))], offset)
		if err != nil {
			return err
		}
		offset += int64(n)
	}
	return nil
}
