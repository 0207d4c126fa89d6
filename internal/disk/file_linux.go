package disk

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync implements [File]. It leaves out the file's times, which spares the
// file system's journal when a write changed nothing else.
func (f OSFile) Sync() error {
	return f.call("sync", unix.Fdatasync)
}

// Erase implements [File].
func (f OSFile) Erase(offset, length int64) error {
	err := f.call("erase", func(fd int) error {
		return unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return f.writeZeros(offset, length)
	}
	return err
}

func (f OSFile) call(op string, call func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = call(int(fd))
		}
	})
	if err = errors.Join(closed, err); err != nil {
		return &fs.PathError{Op: op, Path: f.Name(), Err: err}
	}
	return nil
}
