package journal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// A file is a header and then records. Integers are big-endian.
//
//	header: "postern" | version (1) | owner (8) | generation (8) | synced length (8)
//	record: length (8) | CRC-32 of the length and the payload (4) | payload
const (
	magic   = "postern"
	version = 1

	syncedOffset = 24
	headerSize   = 32
	prefixSize   = 12
)

// Why a journal cannot be opened. The file is left as it is.
var (
	ErrNewer   = errors.New("a newer postern wrote this: upgrade")
	ErrDamaged = errors.New("the link's state is damaged")
	ErrForeign = errors.New("the journal is another link's")
)

type header struct {
	owner uint64
	// generation is drawn at random for each file that takes the name.
	generation uint64
	// synced is a length that is known to have reached the disk. A bad record
	// after it is the trace of a crash; one before it is damage.
	synced int64
}

func (h header) bytes() []byte {
	b := append([]byte(magic), version)
	b = binary.BigEndian.AppendUint64(b, h.owner)
	b = binary.BigEndian.AppendUint64(b, h.generation)
	return binary.BigEndian.AppendUint64(b, uint64(h.synced))
}

func readHeader(r io.ReaderAt) (header, error) {
	var b [headerSize]byte
	n, err := r.ReadAt(b[:], 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return header{}, err
	case string(b[:len(magic)]) != magic:
		return header{}, ErrDamaged
	case b[len(magic)] > version:
		return header{}, ErrNewer
	case n < headerSize:
		return header{}, ErrDamaged
	}
	return header{
		owner:      binary.BigEndian.Uint64(b[8:]),
		generation: binary.BigEndian.Uint64(b[16:]),
		synced:     int64(binary.BigEndian.Uint64(b[syncedOffset:])),
	}, nil
}

func appendRecord(b, payload []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(len(payload)))
	b = binary.BigEndian.AppendUint32(b, checksum(b[len(b)-8:], payload))
	return append(b, payload...)
}

func checksum(length, payload []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(length), crc32.IEEETable, payload)
}

var errTorn = errors.New("torn record")

// readRecord reads the next payload of r, which has room bytes left, into buffer.
func readRecord(r io.Reader, room int64, buffer []byte) ([]byte, error) {
	var prefix [prefixSize]byte
	if room < prefixSize {
		return nil, errTorn
	}
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint64(prefix[:])
	if length > uint64(room-prefixSize) {
		return nil, errTorn
	}
	if uint64(cap(buffer)) < length {
		buffer = make([]byte, length)
	}
	payload := buffer[:length]
	if _, err := io.ReadFull(r, payload); err != nil {
		return nil, err
	}
	if checksum(prefix[:8], payload) != binary.BigEndian.Uint32(prefix[8:]) {
		return nil, errTorn
	}
	return payload, nil
}
