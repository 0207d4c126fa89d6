package inbox

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// moveIfAbsent is move for file systems without an exclusive rename. A name
// that appears in the instant between its two steps is replaced.
func moveIfAbsent(from *os.Root, oldName string, to *os.Root, newName string) error {
	if _, err := to.Lstat(newName); err == nil {
		return os.ErrExist
	}
	return os.Rename(filepath.Join(from.Name(), oldName), filepath.Join(to.Name(), newName))
}

// isBadName reports whether a file system refused the characters of a name.
func isBadName(err error) bool {
	return errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EILSEQ)
}
