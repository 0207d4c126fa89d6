package pairing

import (
	"crypto/mlkem"
	"slices"

	"github.com/postern-relay/postern/internal/cpace"
	"github.com/postern-relay/postern/internal/wire"
)

// A message is version (1) | kind (1), and then the fields of its kind:
//
//	offer    session (16) | CPace share (32) | KEM public key (1216)
//	answer   CPace share (32) | KEM ciphertext (1120) | proof (32)
//	accept   the app's id, sealed (32)
//	done     proof (32)
//	refuse   nothing; sent in place of accept
const version = 1

type kind byte

const (
	kindOffer kind = 1 + iota
	kindAnswer
	kindAccept
	kindDone
	kindRefuse
)

const (
	sessionSize    = 16
	proofSize      = 32
	appIDSize      = 16
	x25519Size     = 32
	publicKeySize  = mlkem.EncapsulationKeySize768 + x25519Size
	ciphertextSize = mlkem.CiphertextSize768 + x25519Size
)

func (k kind) fieldSizes() []int {
	switch k {
	case kindOffer:
		return []int{sessionSize, cpace.ShareSize, publicKeySize}
	case kindAnswer:
		return []int{cpace.ShareSize, ciphertextSize, proofSize}
	case kindAccept:
		return []int{appIDSize + wire.TagSize}
	case kindDone:
		return []int{proofSize}
	}
	return nil
}

func (k kind) encode(fields ...[]byte) []byte {
	return append([]byte{version, byte(k)}, slices.Concat(fields...)...)
}

// parse splits a message that must be of kind k.
func (k kind) parse(message []byte) (fields [][]byte, err error) {
	switch {
	case len(message) < 2:
		return nil, ErrTampered
	case message[0] != version:
		return nil, ErrVersion
	case k == kindAccept && kind(message[1]) == kindRefuse:
		return nil, ErrWrongCode
	case kind(message[1]) != k:
		return nil, ErrTampered
	}
	rest := message[2:]
	for _, size := range k.fieldSizes() {
		if len(rest) < size {
			return nil, ErrTampered
		}
		fields, rest = append(fields, rest[:size:size]), rest[size:]
	}
	if len(rest) > 0 {
		return nil, ErrTampered
	}
	return fields, nil
}
