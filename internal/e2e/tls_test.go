package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/smtp"
	"path/filepath"
	"testing"
	"time"
)

// An identity is a self-signed certificate for loopback, and its key, as PEM.
type identity struct{ cert, key string }

func newIdentity(t *testing.T, expires time.Time) identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: expires, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"*.localhost", "localhost"}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return identity{
		cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	}
}

// save writes cert.pem and key.pem into dir and returns their paths.
func (id identity) save(t *testing.T, dir string) (cert, key string) {
	t.Helper()
	cert, key = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	writeFile(t, cert, id.cert)
	writeFile(t, key, id.key)
	return cert, key
}

// trusting returns a client's settings that accept the given root alone.
func trusting(root, serverName string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(root))
	return &tls.Config{RootCAs: roots, ServerName: serverName}
}

func overTLS(client *tls.Config) *http.Transport {
	return &http.Transport{TLSClientConfig: client, DisableKeepAlives: true}
}

func startTLS(t *testing.T, addr string, client *tls.Config) error {
	t.Helper()
	session, err := smtp.Dial(addr)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	return session.StartTLS(client)
}

func TestRenewedCertificateFilesAreServed(t *testing.T) {
	t.Parallel()
	expires := time.Now().Add(48 * time.Hour)
	old, renewed := newIdentity(t, time.Now().Add(time.Hour)), newIdentity(t, expires)
	smtpAddr := freeAddr(t)
	s := newServer(t, fmt.Sprintf("tls = { cert = 'cert.pem', key = 'key.pem' }\nsmtp_listen = %q\n", smtpAddr)+oneApp)
	cert, key := old.save(t, filepath.Dir(s.config))
	s.start().await(serving + " at https://localhost:")
	wantServed := func(id identity) {
		t.Helper()
		client := trusting(id.cert, "127.0.0.1")
		callWith(t, overTLS(client), http.MethodGet, "https://"+s.addr+"/healthz", "").want(t, http.StatusOK)
		if err := startTLS(t, smtpAddr, client); err != nil {
			t.Fatalf("STARTTLS: %v", err)
		}
	}
	wantServed(old)
	call(t, http.MethodGet, s.url+"/healthz", "").want(t, http.StatusBadRequest)

	// Halfway through a renewal, the two files do not match.
	writeFile(t, cert, renewed.cert)
	s.await("the old certificate stays in use")
	wantServed(old)

	writeFile(t, key, renewed.key)
	s.await("certificate renewed")
	wantServed(renewed)
	if got := s.metric("postern_tls_expiry_timestamp_seconds"); got != float64(expires.Unix()) {
		t.Errorf("the expiry is %.0f, want %d", got, expires.Unix())
	}
}

func TestUnusableCertificateFilesStopTheStart(t *testing.T) {
	t.Parallel()
	s := newServer(t, "tls = { cert = 'cert.pem', key = 'key.pem' }\n"+oneApp)
	mismatched := identity{newIdentity(t, time.Now()).cert, newIdentity(t, time.Now()).key}
	mismatched.save(t, filepath.Dir(s.config))
	for _, name := range []string{"serve", "check"} {
		spawn(t, command(t, s.flags(name)...)).wantFailure("tls.cert", "does not match")
	}
}
