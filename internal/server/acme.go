package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/postern-relay/postern/internal/wakeup"
)

// acmeProtocol is how an authority asks for proof on the main port (RFC 8737).
const acmeProtocol = acme.ALPNProto

// acmePoll is how often missing certificates are ordered again. Let's Encrypt
// allows five failed validations an hour.
const acmePoll = 15 * time.Minute

// newACME sets n.tls to certificates from an ACME service.
func newACME(n *node, expiry prometheus.Gauge) part {
	settings := n.settings.TLS
	manager := &autocert.Manager{
		Prompt:     autocert.AcceptTOS,
		Cache:      autocert.DirCache(filepath.Join(n.settings.Data, "acme")),
		HostPolicy: autocert.HostWhitelist(settings.ACMEDomains...),
		Email:      settings.ACMEEmail,
		Client:     &acme.Client{DirectoryURL: cmp.Or(settings.ACMEDirectory, acme.LetsEncryptURL)},
	}
	n.domain = settings.ACMEDomains[0]
	n.tls = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		// Many SMTP clients name no server.
		hello.ServerName = cmp.Or(hello.ServerName, n.domain)
		return manager.GetCertificate(hello)
	}}

	// Asking before any client does spares the first one the wait, starts the
	// renewal timers, and puts a failure in the log.
	order := func() {
		var ends []int64
		for _, domain := range settings.ACMEDomains {
			certificate, err := manager.GetCertificate(&tls.ClientHelloInfo{
				ServerName:   domain,
				CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}, // the kind that clients ask for
			})
			if err != nil {
				n.log.Error("no certificate; the domain's port 443 must lead to this server's listen address",
					"domain", domain, "error", err)
				ends = append(ends, 0)
				continue
			}
			ends = append(ends, certificate.Leaf.NotAfter.Unix())
		}
		expiry.Set(float64(slices.Min(ends)))
	}
	return part{run: func(ctx context.Context) error {
		// An order cannot be cancelled, so the server's end does not wait for one.
		go func() {
			for order(); wakeup.Sleep(ctx, acmePoll); {
				order()
			}
		}()
		return nil
	}}
}
