package dkim

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	verifier "github.com/emersion/go-msgauth/dkim"
	"pgregory.net/rapid"

	"github.com/postern-relay/postern/internal/mailgen"
)

func armor(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func pkcs8(key crypto.Signer) string {
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	return armor("PRIVATE KEY", der)
}

// keys returns private keys as PEM, each with the record that would be in the DNS.
func keys() map[string]string {
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	rsaPublic, _ := x509.MarshalPKIXPublicKey(rsaKey.Public())
	edPublic, edKey, _ := ed25519.GenerateKey(rand.Reader)
	rsaRecord := "v=DKIM1; k=rsa; p=" + base64.StdEncoding.EncodeToString(rsaPublic)
	return map[string]string{
		pkcs8(rsaKey): rsaRecord,
		strings.ReplaceAll(armor("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)), "\n", "\r\n"): rsaRecord,
		pkcs8(edKey): "v=DKIM1; k=ed25519; p=" + base64.StdEncoding.EncodeToString(edPublic),
	}
}

func verify(message, record string) error {
	found, err := verifier.VerifyWithOptions(strings.NewReader(message), &verifier.VerifyOptions{
		LookupTXT: func(string) ([]string, error) { return []string{record}, nil },
	})
	if err != nil {
		return err
	}
	return found[0].Err
}

func TestAnotherImplementationVerifies(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{" ", "\t", "a", "é", ":", "\r\n x"})).Draw(t, ""), "")
	})
	for key, record := range keys() {
		signer, err := NewSigner("example.com", "s1", key)
		if err != nil {
			t.Fatal(err)
		}
		rapid.Check(t, func(t *rapid.T) {
			header, body := "From: app@example.com\r\n", ""
			for _, name := range rapid.SliceOf(rapid.SampledFrom([]string{"To", "TO", "Subject", "Received", "Cc"})).Draw(t, "names") {
				header += name + ":" + text.Draw(t, name) + "\r\n"
			}
			for _, line := range rapid.SliceOf(text).Draw(t, "body") {
				body += line + "\r\n"
			}
			at := time.Unix(1_700_000_000, 0)
			signature, _ := signer.Sign([]byte(header), []byte(body), at)
			if again, _ := signer.Sign([]byte(header), []byte(body), at); !bytes.Equal(signature, again) {
				t.Error("a second signature differs")
			}
			message := string(signature) + header + "\r\n" + body
			if err := verify("Received: by a relay\r\n"+message+" \r\n", record); err != nil {
				t.Errorf("%v:\n%s", err, message)
			}
			if verify(message+"more\r\n", record) == nil || verify("From: other@example.com\r\n"+message, record) == nil {
				t.Error("a changed message verifies")
			}
		})
	}
}

func TestUnusableKeysAreExplained(t *testing.T) {
	curve, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	for key, want := range map[string]string{
		"dkim.pem":                                `"file:dkim.pem"`,
		armor("PUBLIC KEY", []byte{1}):            `"PUBLIC KEY"`,
		armor("ENCRYPTED PRIVATE KEY", []byte{1}): "passphrase",
		armor("PRIVATE KEY", []byte{1}):           "openssl genpkey",
		pkcs8(curve):                              "neither an RSA nor an Ed25519 key",
	} {
		if _, err := NewSigner("example.com", "s1", key); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func BenchmarkBodyHash(b *testing.B) {
	for name, body := range map[string][]byte{"10KiB": mailgen.Typical(1, 10<<10), "10MiB": mailgen.Base64(10 << 20)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				bodyHash(body)
			}
		})
	}
}
