//go:build !linux

package outbox

import (
	"io"

	"github.com/postern-relay/postern/internal/disk"
)

func reflink(disk.File, io.Reader) bool { return false }
