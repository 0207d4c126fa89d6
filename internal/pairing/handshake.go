package pairing

import (
	"crypto/hkdf"
	"crypto/hpke"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"io"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/postern-relay/postern/internal/cpace"
	"github.com/postern-relay/postern/internal/seal"
	"github.com/postern-relay/postern/internal/words"
)

// label sets this protocol's hashes and keys apart from any other's.
const label = "postern-pairing-v1"

const kemSecretSize = 32

// An offerer is the side of the handshake that drew the code.
type offerer struct {
	exchange *cpace.Exchange
	kemKey   hpke.PrivateKey
	offer    []byte
}

func newOfferer(random io.Reader, code words.Code) (*offerer, error) {
	drawn := make([]byte, sessionSize+kemSecretSize)
	if _, err := io.ReadFull(random, drawn); err != nil {
		return nil, err
	}
	session, kemSeed := drawn[:sessionSize], drawn[sessionSize:]
	kemKey, err := hpke.MLKEM768X25519().NewPrivateKey(kemSeed)
	if err != nil {
		return nil, err
	}
	publicKey := kemKey.PublicKey().Bytes()
	exchange, err := startExchange(random, code, session, publicKey)
	if err != nil {
		return nil, err
	}
	return &offerer{exchange, kemKey, kindOffer.encode(session, exchange.Message().Share, publicKey)}, nil
}

// check takes the one answer that an offer allows.
func (o *offerer) check(answer []byte) (*secrets, error) {
	fields, err := kindAnswer.parse(answer)
	if err != nil {
		return nil, err
	}
	share, ciphertext, proof := fields[0], fields[1], fields[2]
	sessionKey, err := o.exchange.InitiatorKey(cpace.Message{Share: share, Data: ciphertext})
	if err != nil {
		return nil, ErrTampered
	}
	recipient, err := hpke.NewRecipient(ciphertext, o.kemKey, hpke.HKDFSHA256(), hpke.ExportOnly(), []byte(label))
	if err != nil {
		return nil, ErrTampered
	}
	s, err := deriveSecrets(sessionKey, recipient)
	if err != nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare(proof, s.answerProof[:]) != 1 {
		return nil, ErrWrongCode
	}
	return s, nil
}

// answerOffer is the joiner's side. Its secrets are unconfirmed until
// [secrets.checkAccept] passes.
func answerOffer(code words.Code, offer []byte) (answer []byte, s *secrets, err error) {
	fields, err := kindOffer.parse(offer)
	if err != nil {
		return nil, nil, err
	}
	session, share, publicKey := fields[0], fields[1], fields[2]
	kemKey, err := hpke.MLKEM768X25519().NewPublicKey(publicKey)
	if err != nil {
		return nil, nil, ErrTampered
	}
	ciphertext, sender, err := hpke.NewSender(kemKey, hpke.HKDFSHA256(), hpke.ExportOnly(), []byte(label))
	if err != nil {
		return nil, nil, ErrTampered
	}
	exchange, err := startExchange(rand.Reader, code, session, ciphertext)
	if err != nil {
		return nil, nil, err
	}
	sessionKey, err := exchange.ResponderKey(cpace.Message{Share: share, Data: publicKey})
	if err != nil {
		return nil, nil, ErrTampered
	}
	if s, err = deriveSecrets(sessionKey, sender); err != nil {
		return nil, nil, err
	}
	return kindAnswer.encode(exchange.Message().Share, ciphertext, s.answerProof[:]), s, nil
}

// startExchange has CPace vouch for this side's half of the KEM.
func startExchange(random io.Reader, code words.Code, session, kemHalf []byte) (*cpace.Exchange, error) {
	return cpace.Start(random, []byte(code.Secret()), []byte(label+" "+code.Public()), session, kemHalf)
}

// secrets are what both sides share if they had the same code.
type secrets struct {
	answerProof [proofSize]byte
	acceptKey   [chacha20poly1305.KeySize]byte
	doneProof   [proofSize]byte
	linkKey     [seal.KeySize]byte
	linkID      [seal.IDSize]byte
}

type exporter interface {
	Export(context string, length int) ([]byte, error)
}

// deriveSecrets mixes both exchanges, so that breaking one gives nothing.
func deriveSecrets(sessionKey []byte, kem exporter) (*secrets, error) {
	kemSecret, err := kem.Export(label, kemSecretSize)
	if err != nil {
		return nil, err
	}
	var s secrets
	for purpose, secret := range map[string][]byte{
		"answer":   s.answerProof[:],
		"accept":   s.acceptKey[:],
		"done":     s.doneProof[:],
		"link key": s.linkKey[:],
		"link id":  s.linkID[:],
	} {
		derived, err := hkdf.Key(sha256.New, slices.Concat(sessionKey, kemSecret), nil, label+" "+purpose, len(secret))
		if err != nil {
			return nil, err
		}
		copy(secret, derived)
	}
	return &s, nil
}

// accept seals the app's id, which also proves the key to the joiner. That key
// seals nothing else, so the nonce is zero.
func (s *secrets) accept(app uuid.UUID) ([]byte, error) {
	aead, err := chacha20poly1305.New(s.acceptKey[:])
	if err != nil {
		return nil, err
	}
	return kindAccept.encode(aead.Seal(nil, make([]byte, aead.NonceSize()), app[:], nil)), nil
}

func (s *secrets) checkAccept(accept []byte) (app uuid.UUID, err error) {
	fields, err := kindAccept.parse(accept)
	if err != nil {
		return uuid.Nil, err
	}
	aead, err := chacha20poly1305.New(s.acceptKey[:])
	if err != nil {
		return uuid.Nil, err
	}
	id, err := aead.Open(nil, make([]byte, aead.NonceSize()), fields[0], nil)
	if err != nil {
		return uuid.Nil, ErrTampered
	}
	return uuid.FromBytes(id)
}

func (s *secrets) done() []byte { return kindDone.encode(s.doneProof[:]) }

func (s *secrets) checkDone(done []byte) error {
	fields, err := kindDone.parse(done)
	if err == nil && subtle.ConstantTimeCompare(fields[0], s.doneProof[:]) != 1 {
		return ErrTampered
	}
	return err
}
