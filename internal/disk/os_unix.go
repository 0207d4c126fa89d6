//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// SyncDir implements [FS].
func (OS) SyncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Free implements [FS].
func (OS) Free(name string) (int64, error) {
	var volume unix.Statfs_t
	if err := unix.Statfs(name, &volume); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: name, Err: err}
	}
	return int64(volume.Bavail) * int64(volume.Bsize), nil //nolint:unconvert // the types differ by system
}

// IsFull reports whether err says that a disk or a disk quota is full.
func IsFull(err error) bool {
	return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)
}
