//go:build !linux && !darwin

package inbox

import "os"

// move renames an entry of one folder into another, unless newName exists.
func move(from *os.Root, oldName string, to *os.Root, newName string) error {
	return moveIfAbsent(from, oldName, to, newName)
}
