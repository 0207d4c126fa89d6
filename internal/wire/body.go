package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
)

// PrefixSize is the size of a wire body's count, and of each envelope's length.
const PrefixSize = 4

// ErrMalformedBody reports a wire body that a client must refuse.
var ErrMalformedBody = errors.New("malformed_response")

// AppendPrefix adds a wire body's count, or the length of the envelope that
// follows, to b. It lets a relay stream a body that it never holds whole.
func AppendPrefix(b []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(n)) //nolint:gosec // both are bounded by the protocol
}

// AppendBody adds a whole wire body to b.
func AppendBody(b []byte, envelopes ...[]byte) []byte {
	b = AppendPrefix(b, len(envelopes))
	for _, envelope := range envelopes {
		b = append(AppendPrefix(b, len(envelope)), envelope...)
	}
	return b
}

// ReadBody yields the envelopes of a wire body as they arrive. They share one
// buffer, so each is valid until the next. A fault in the body ends the
// sequence with an error that wraps [ErrMalformedBody].
func ReadBody(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		count, err := readPrefix(r, MaxBodyCount)
		var envelope []byte
		for ; err == nil && count > 0; count-- {
			if envelope, err = readEnvelope(r, envelope); err == nil && !yield(envelope, nil) {
				return
			}
		}
		if err == nil {
			err = readEnd(r)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// ReadFirstSequence reads just enough of a wire body to return the sequence of
// its first envelope, or 0 if it is empty.
func ReadFirstSequence(r io.Reader) (uint64, error) {
	count, err := readPrefix(r, MaxBodyCount)
	if err != nil || count == 0 {
		return 0, err
	}
	var start [PrefixSize + HeaderSize]byte
	err = fill(r, start[:])
	return binary.BigEndian.Uint64(start[len(start)-8:]), err
}

func readPrefix(r io.Reader, limit uint32) (int, error) {
	var prefix [PrefixSize]byte
	if err := fill(r, prefix[:]); err != nil {
		return 0, err
	}
	n := binary.BigEndian.Uint32(prefix[:])
	if n > limit {
		return 0, fmt.Errorf("%w: %d is over the limit of %d", ErrMalformedBody, n, limit)
	}
	return int(n), nil
}

func readEnvelope(r io.Reader, buffer []byte) ([]byte, error) {
	length, err := readPrefix(r, MaxEnvelope)
	if err != nil {
		return nil, err
	}
	buffer = slices.Grow(buffer[:0], length)[:length]
	return buffer, fill(r, buffer)
}

func readEnd(r io.Reader) error {
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return fmt.Errorf("%w: bytes follow the last envelope", ErrMalformedBody)
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

func fill(r io.Reader, b []byte) error {
	_, err := io.ReadFull(r, b)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: cut short", ErrMalformedBody)
	}
	return err
}
