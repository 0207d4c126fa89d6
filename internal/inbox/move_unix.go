//go:build linux || darwin

package inbox

import (
	"errors"
	"os"
	"syscall"
)

// move renames an entry of one folder into another, unless newName exists.
func move(from *os.Root, oldName string, to *os.Root, newName string) error {
	source, err := from.Open(".")
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.Open(".")
	if err != nil {
		return err
	}
	defer target.Close()

	err = renameExclusive(int(source.Fd()), oldName, int(target.Fd()), newName)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // NFS, for one
		return moveIfAbsent(from, oldName, to, newName)
	} else if err != nil {
		return &os.LinkError{Op: "rename", Old: oldName, New: newName, Err: err}
	}
	return nil
}
