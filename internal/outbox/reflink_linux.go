package outbox

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/postern-relay/postern/internal/disk"
)

// reflink makes file share the blocks of r, and reports whether it could. That
// takes an unread file on the same volume, and a file system such as Btrfs or XFS.
func reflink(file disk.File, r io.Reader) bool {
	target, isReal := file.(disk.OSFile)
	source, isFile := r.(*os.File)
	if !isReal || !isFile {
		return false
	}
	offset, err := source.Seek(0, io.SeekCurrent)
	return err == nil && offset == 0 && unix.IoctlFileClone(int(target.Fd()), int(source.Fd())) == nil
}
