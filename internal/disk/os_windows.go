package disk

import (
	"errors"
	"io/fs"
	"syscall"

	"golang.org/x/sys/windows"
)

// SyncDir implements [FS]. NTFS journals names itself, and Windows has no
// call that syncs a directory.
func (OS) SyncDir(string) error { return nil }

// Free implements [FS].
func (OS) Free(name string) (int64, error) {
	path, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return 0, err
	}
	var free uint64
	if err := windows.GetDiskFreeSpaceEx(path, &free, nil, nil); err != nil {
		return 0, &fs.PathError{Op: "free space", Path: name, Err: err}
	}
	return int64(free), nil
}

// IsFull reports whether err says that a disk or a disk quota is full.
func IsFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) ||
		errors.Is(err, syscall.ENOSPC)
}
