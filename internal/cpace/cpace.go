// Package cpace is the password-authenticated key exchange CPace, in its
// initiator-responder form with ristretto255 and SHA-512. Sections cited are
// those of draft-irtf-cfrg-cpace-21.
//
// Two parties with different passwords get different keys and no error, so
// they must confirm the key before they trust it.
package cpace

import (
	"crypto/sha512"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/gtank/ristretto255"
)

// ShareSize is the length of [Message.Share].
const ShareSize = 32

const domain = "CPaceRistretto255"

// ErrBadShare reports a share that no honest party sends.
var ErrBadShare = errors.New("the CPace share is not a usable group element")

// A Message is what one party sends. Its Data is public, but the keys agree
// only if it arrived unchanged.
type Message struct {
	Share []byte
	Data  []byte
}

// An Exchange is one party's side of one run. It must not be used twice: every
// message that it takes is a guess at the password.
type Exchange struct {
	scalar  *ristretto255.Scalar
	session []byte
	own     Message
}

// Start begins a run. Both parties must give the same password, channel and
// session; data goes into this party's message.
func Start(random io.Reader, password, channel, session, data []byte) (*Exchange, error) {
	var seed [64]byte
	if _, err := io.ReadFull(random, seed[:]); err != nil {
		return nil, err
	}
	scalar := ristretto255.NewScalar().FromUniformBytes(seed[:])
	share := ristretto255.NewElement().ScalarMult(scalar, generator(password, channel, session))
	return &Exchange{scalar, session, Message{share.Encode(nil), data}}, nil
}

// Message returns what to send to the other party.
func (e *Exchange) Message() Message { return e.own }

// InitiatorKey returns the session key for the party that spoke first.
func (e *Exchange) InitiatorKey(response Message) ([]byte, error) {
	return e.key(response.Share, e.own, response)
}

// ResponderKey returns the session key for the party that spoke second.
func (e *Exchange) ResponderKey(opening Message) ([]byte, error) {
	return e.key(opening.Share, opening, e.own)
}

// key is the ISK of §7.2.
func (e *Exchange) key(peerShare []byte, first, second Message) ([]byte, error) {
	secret := ristretto255.NewElement()
	if len(peerShare) != ShareSize || secret.Decode(peerShare) != nil {
		return nil, ErrBadShare
	}
	// The identity decodes, and would give a key that needs no password.
	if secret.ScalarMult(e.scalar, secret).Equal(ristretto255.NewElement().Zero()) == 1 {
		return nil, ErrBadShare
	}
	key := sha512.Sum512(lengthValues([]byte(domain+"_ISK"), e.session, secret.Encode(nil),
		first.Share, first.Data, second.Share, second.Data))
	return key[:], nil
}

// generator pads the password to fill the hash's first block (§8.1, §8.3).
func generator(password, channel, session []byte) *ristretto255.Element {
	head := lengthValues([]byte(domain), password)
	padding := make([]byte, max(0, sha512.BlockSize-len(head)-1))
	hash := sha512.Sum512(slices.Concat(head, lengthValues(padding, channel, session)))
	return ristretto255.NewElement().FromUniformBytes(hash[:])
}

// lengthValues is lv_cat of §6.3.
func lengthValues(values ...[]byte) []byte {
	var out []byte
	for _, value := range values {
		out = append(binary.AppendUvarint(out, uint64(len(value))), value...)
	}
	return out
}
