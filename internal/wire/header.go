package wire

import (
	"encoding/binary"
	"errors"
)

// Version is the first byte of every envelope.
const Version = 1

// Why an envelope is refused. The texts are the protocol's error codes.
var (
	ErrTooLarge           = errors.New("too_large")
	ErrMalformed          = errors.New("malformed")
	ErrUnsupportedVersion = errors.New("unsupported_version")
)

// A Header is the part of an envelope that a relay can read.
type Header struct {
	Direction Direction
	Sequence  uint64
}

// ParseHeader checks all that can be checked of an envelope without its key,
// in the protocol's order.
func ParseHeader(envelope []byte) (Header, error) {
	switch {
	case len(envelope) > MaxEnvelope:
		return Header{}, ErrTooLarge
	case len(envelope) < Overhead:
		return Header{}, ErrMalformed
	case envelope[0] != Version:
		return Header{}, ErrUnsupportedVersion
	}
	h := Header{Direction(envelope[1]), binary.BigEndian.Uint64(envelope[2:])}
	if h.Direction != P2C && h.Direction != C2P || h.Sequence == 0 {
		return Header{}, ErrMalformed
	}
	return h, nil
}

// Append adds the header's HeaderSize bytes to b.
func (h Header) Append(b []byte) []byte {
	return binary.BigEndian.AppendUint64(append(b, Version, byte(h.Direction)), h.Sequence)
}
