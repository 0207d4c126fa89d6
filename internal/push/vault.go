package push

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"

	"github.com/postern-relay/postern/internal/wire"
)

const sealedVersion = 1

// A Vault seals one direction's registration under a key derived from the
// mailbox's token. The relay keeps only the token's digest, so a copy of its
// database names no device.
//
//	sealed: version (1) | IV (12) | AES-256-GCM ciphertext | tag (16)
type Vault struct{ aead cipher.AEAD }

// NewVault derives the vault's key.
func NewVault(token []byte, mailbox wire.MailboxID, direction wire.Direction) (Vault, error) {
	key, err := hkdf.Key(sha256.New, token, []byte("zerobyte-push-v1"), mailbox.String()+"/"+direction.String(), 32)
	if err != nil {
		return Vault{}, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return Vault{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return Vault{aead}, err
}

// Seal encrypts a registration's JSON.
func (v Vault) Seal(text []byte) []byte {
	return v.aead.Seal([]byte{sealedVersion}, nil, text, nil)
}

// Open undoes [Vault.Seal].
func (v Vault) Open(sealed []byte) ([]byte, error) {
	if len(sealed) == 0 || sealed[0] != sealedVersion {
		return nil, errors.New("the push registration was stored by a newer postern")
	}
	return v.aead.Open(nil, nil, sealed[1:], nil)
}
