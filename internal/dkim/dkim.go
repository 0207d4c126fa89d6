// Package dkim signs mail (RFC 6376) with an RSA or Ed25519 (RFC 8463) key.
//
// A signature depends only on the message and the time that it is given, so
// every attempt at a delivery sends the same bytes. The libraries at hand read
// the clock themselves.
package dkim

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	minRSABits = 1024 // RFC 8301 §3.2
	fold       = "\r\n "
)

// A Signer signs for one domain.
type Signer struct {
	tags string // those that every signature starts with
	key  crypto.Signer
	hash crypto.Hash // what the key is told about the digest
}

// NewSigner returns a signer whose private key is given as PEM.
func NewSigner(domain, selector, keyPEM string) (*Signer, error) {
	key, err := parseKey(keyPEM)
	if err != nil {
		return nil, fmt.Errorf(`%w; make a key with "openssl genpkey -algorithm RSA -out dkim.pem" and give it as "file:dkim.pem"`, err)
	}
	s, algorithm := &Signer{}, "ed25519"
	switch key := key.(type) {
	case ed25519.PrivateKey:
		s.key = key
	case *rsa.PrivateKey:
		if bits := key.N.BitLen(); bits < minRSABits {
			return nil, fmt.Errorf("has %d bits, and receivers ignore RSA keys under %d; make one of 2048", bits, minRSABits)
		}
		s.key, s.hash, algorithm = key, crypto.SHA256, "rsa"
	default:
		return nil, errors.New("is neither an RSA nor an Ed25519 key, and DKIM knows no other kind")
	}
	s.tags = "v=1; a=" + algorithm + "-sha256; c=relaxed/relaxed;" + fold + "d=" + domain + "; s=" + selector
	return s, nil
}

func parseKey(text string) (any, error) {
	switch block, _ := pem.Decode([]byte(text)); {
	case block == nil:
		return nil, errors.New("is not in PEM form")
	case block.Type == "ENCRYPTED PRIVATE KEY", block.Headers["DEK-Info"] != "":
		return nil, errors.New("is protected by a passphrase")
	case block.Type == "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "PRIVATE KEY":
		return x509.ParsePKCS8PrivateKey(block.Bytes)
	default:
		return nil, fmt.Errorf("is of the PEM type %q, not an RSA or Ed25519 private key", block.Type)
	}
}

// Sign returns the field to put before header. Every line of header and body
// must end in CRLF, and neither holds the blank line between them.
func (s *Signer) Sign(header, body []byte, at time.Time) ([]byte, error) {
	digest := sha256.New()
	var names []string
	for _, field := range slices.Backward(splitFields(header)) { // RFC 6376 §5.4.2
		if name := fieldName(field); worthSigning(name) {
			names = append(names, name)
			digest.Write(append(relaxedField(field), "\r\n"...))
		}
	}
	names = append(names, "from") // once more, so that no second sender can be added (§8.15)

	field := fmt.Appendf(nil, "DKIM-Signature: %s; t=%d;", s.tags, at.Unix())
	separator := fold + "h="
	for line := range slices.Chunk(names, 5) {
		field = append(append(field, separator...), strings.Join(line, ":")...)
		separator = ":" + fold
	}
	field = append(field, ";"+fold+"bh="...)
	field = append(base64.StdEncoding.AppendEncode(field, bodyHash(body)), ";"+fold+"b="...)
	digest.Write(relaxedField(field))

	signature, err := s.key.Sign(nil, digest.Sum(nil), s.hash)
	if err != nil {
		return nil, err
	}
	separator = ""
	for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, signature), 72) {
		field = append(append(field, separator...), line...)
		separator = fold
	}
	return append(field, "\r\n"...), nil
}

// worthSigning picks the fields that readers see or that shape the content,
// and leaves those that relays add or change (RFC 6376 §5.4.1).
func worthSigning(name string) bool {
	switch name {
	case "from", "sender", "reply-to", "to", "cc", "subject", "date", "message-id", "in-reply-to", "references",
		"mime-version", "content-type", "content-transfer-encoding", "content-disposition",
		"resent-date", "resent-from", "resent-to", "resent-cc",
		"list-id", "list-help", "list-post", "list-owner", "list-archive", "list-subscribe",
		"list-unsubscribe", "list-unsubscribe-post": // RFC 8058 §4 requires these two
		return true
	}
	return false
}
