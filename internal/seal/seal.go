// Package seal is the cryptography of Relay Protocol v1: it derives a link's
// keys, and seals and opens its envelopes. A relay never imports it.
package seal

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/postern-relay/postern/internal/wire"
)

// Sizes in bytes of the two values that everything else derives from.
const (
	KeySize = 32
	IDSize  = 16
)

// Why a key or an envelope is refused, beside the errors of package wire. The
// texts are the protocol's error codes.
var (
	ErrInvalidKey     = errors.New("invalid_key")
	ErrWrongDirection = errors.New("wrong_direction")
	ErrReplayed       = errors.New("replayed")
	ErrAuthentication = errors.New("authentication_failed")
)

// Keys is all that one link key gives: a mailbox, the right to use it, and a
// cipher for each direction. It is safe for concurrent use.
type Keys struct {
	Mailbox wire.MailboxID
	Token   [32]byte

	ciphers map[wire.Direction]cipher.AEAD
}

// Derive expands a link key and a link id with HKDF-SHA256 (RFC 5869).
func Derive(linkKey, linkID []byte) (*Keys, error) {
	if len(linkKey) != KeySize || len(linkID) != IDSize {
		return nil, ErrInvalidKey
	}
	derived := map[string][]byte{}
	for _, name := range []string{"mailbox", "token", "p2c", "c2p"} {
		value, err := hkdf.Key(sha256.New, linkKey, linkID, "zerobyte-relay-"+name+"-v1", 32)
		if err != nil {
			return nil, err
		}
		derived[name] = value
	}
	k := &Keys{
		Mailbox: wire.MailboxID(derived["mailbox"]), // a shorter HKDF output is a prefix of a longer
		Token:   [32]byte(derived["token"]),
		ciphers: map[wire.Direction]cipher.AEAD{},
	}
	for _, direction := range []wire.Direction{wire.P2C, wire.C2P} {
		aead, err := chacha20poly1305.New(derived[direction.String()])
		if err != nil {
			return nil, err
		}
		k.ciphers[direction] = aead
	}
	return k, nil
}

// Seal appends an envelope that holds plaintext to dst, under a fresh nonce.
func (k *Keys) Seal(dst []byte, h wire.Header, plaintext []byte) ([]byte, error) {
	var nonce Nonce
	rand.Read(nonce[:])
	return k.seal(dst, h, nonce, plaintext)
}

func (k *Keys) seal(dst []byte, h wire.Header, nonce Nonce, plaintext []byte) ([]byte, error) {
	aead, known := k.ciphers[h.Direction]
	switch {
	case len(plaintext) > wire.MaxPlaintext:
		return nil, wire.ErrTooLarge
	case h.Sequence == 0 || !known:
		return nil, wire.ErrMalformed
	}
	dst = append(h.Append(slices.Grow(dst, wire.Overhead+len(plaintext))), nonce[:]...)
	return aead.Seal(dst, nonce[:], plaintext, k.associated(h)), nil
}

// Open authenticates an envelope for the reader of a direction, whose last
// accepted sequence is after. It decrypts in place: the plaintext is part of
// envelope, of which only the header and the nonce stay as they were.
func (k *Keys) Open(envelope []byte, direction wire.Direction, after uint64) (wire.Header, []byte, error) {
	h, err := wire.ParseHeader(envelope)
	switch {
	case err != nil:
		return h, nil, err
	case h.Direction != direction:
		return h, nil, ErrWrongDirection
	case h.Sequence <= after:
		return h, nil, ErrReplayed
	}
	nonce, sealed := NonceOf(envelope), envelope[wire.HeaderSize+wire.NonceSize:]
	plaintext, err := k.ciphers[direction].Open(sealed[:0], nonce[:], sealed, k.associated(h))
	if err != nil {
		return h, nil, ErrAuthentication
	}
	return h, plaintext, nil
}

func (k *Keys) associated(h wire.Header) []byte {
	return append(h.Append(make([]byte, 0, wire.HeaderSize+len(k.Mailbox))), k.Mailbox[:]...)
}

// A Nonce is random, so it tells apart two envelopes of one sequence.
type Nonce [wire.NonceSize]byte

// NonceOf returns the nonce of an envelope that [wire.ParseHeader] accepts.
func NonceOf(envelope []byte) Nonce { return Nonce(envelope[wire.HeaderSize:]) }
