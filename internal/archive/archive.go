// Package archive turns a file or a folder into one string of bytes and back,
// starting from any offset. The string is a list of entries, parents first:
//
//	entry: "f" or "d" | size (8) | length of the path (2) | path | content
//
// The first entry's path is the name of the whole. The others' paths lead from
// it, with slashes. Nothing else is kept: no links, modes, owners or times.
package archive

import (
	"encoding/binary"
	"errors"
	"math"
)

const (
	kindFile   = 'f'
	kindFolder = 'd'

	fixedSize = 1 + 8 + 2

	// MaxPath is the length in bytes of the longest path.
	MaxPath = math.MaxUint16
)

var (
	// ErrChanged reports a file that is not as it was when it was listed.
	ErrChanged = errors.New("the file changed while it was being read")

	// ErrMalformed reports bytes that are not an archive.
	ErrMalformed = errors.New("the other device sent a malformed file")
)

// FileHead returns what comes before the content in the archive of one file.
func FileHead(name string, size int64) []byte { return head(kindFile, name, size) }

func head(kind byte, path string, size int64) []byte {
	b := binary.BigEndian.AppendUint64([]byte{kind}, uint64(size))
	return append(binary.BigEndian.AppendUint16(b, uint16(len(path))), path...)
}
