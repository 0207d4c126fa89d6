package smtp

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/postern-relay/postern/internal/egress"
	"github.com/postern-relay/postern/internal/target/smtp/smtptest"
)

// certificate returns a server's settings for 127.0.0.1 and example.com, and those of a client that trusts it.
func certificate() (server, client *tls.Config) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	return &tls.Config{Certificates: donor.TLS.Certificates}, donor.Client().Transport.(*http.Transport).TLSClientConfig
}

type loopback struct{}

func (loopback) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

func TestTLSAndLogin(t *testing.T) {
	served, trusting := certificate()
	const asPlain, asLogin = "AHUAc2VjcmV0", "c2VjcmV0"
	both := []string{"AUTH LOGIN PLAIN"}
	for _, test := range []struct {
		name         string
		server       smtptest.Options
		client       Host
		hostname     string
		denyPrivate  bool
		sent, reason string
	}{
		{name: "STARTTLS", server: smtptest.Options{TLS: served, Extensions: both}, client: Host{Security: StartTLS, TLS: trusting}, sent: asPlain},
		{name: "implicit", server: smtptest.Options{TLS: served, Implicit: true, Extensions: both}, client: Host{Security: Implicit, TLS: trusting}, sent: asPlain},
		{name: "LOGIN", server: smtptest.Options{TLS: served, Extensions: []string{"AUTH XOAUTH2 LOGIN"}}, client: Host{Security: StartTLS, TLS: trusting}, hostname: "example.com", sent: asLogin},
		{
			name:   "replies sent before the handshake",
			server: smtptest.Options{TLS: served, Extensions: both, Answer: script{"STARTTLS": "220 go\r\n554 planted"}.answer},
			client: Host{Security: StartTLS, TLS: trusting}, sent: asPlain,
		},
		{name: "no STARTTLS", server: smtptest.Options{Extensions: both}, client: Host{Security: StartTLS, TLS: trusting}, reason: "does not offer STARTTLS"},
		{name: "STARTTLS refused", server: smtptest.Options{TLS: served, Answer: script{"STARTTLS": "454 not now"}.answer}, client: Host{Security: StartTLS, TLS: trusting}, reason: "454 not now"},
		{name: "unknown issuer", server: smtptest.Options{TLS: served, Extensions: both}, client: Host{Security: StartTLS, TLS: &tls.Config{}}, reason: "certificate"},
		{name: "another name", server: smtptest.Options{TLS: served, Extensions: both}, client: Host{Security: StartTLS, TLS: trusting}, hostname: "example.net", reason: "not example.net"},
		{name: "wrong kind of TLS", server: smtptest.Options{TLS: served}, client: Host{Security: Implicit, TLS: trusting}, reason: `tls = "starttls"`},
		{name: "no AUTH", server: smtptest.Options{TLS: served}, client: Host{Security: StartTLS, TLS: trusting}, reason: "does not offer AUTH"},
		{
			name:   "wrong password",
			server: smtptest.Options{TLS: served, Extensions: both, Answer: script{asPlain: "535 5.7.8 bad credentials"}.answer},
			client: Host{Security: StartTLS, TLS: trusting}, sent: asPlain, reason: "535 5.7.8 bad credentials (in reply to AUTH)",
		},
		{name: "a private name", client: Host{Security: None, TLS: trusting}, hostname: "example.com", denyPrivate: true, reason: "allow_private"},
	} {
		t.Run(test.name, func(t *testing.T) {
			host := smtptest.Start(t, test.server)
			settings := test.client
			settings.Address, settings.Username, settings.Password = host.Addr, "u", "secret"
			if _, port, _ := net.SplitHostPort(host.Addr); test.hostname != "" {
				settings.Address = net.JoinHostPort(test.hostname, port)
			}
			target := start(t, Options{Hosts: []Host{settings}, Guard: egress.Guard{Resolver: loopback{}, AllowPrivate: !test.denyPrivate}})

			err := target.Check(t.Context())[0].Err
			if (err == nil) != (test.reason == "") || err != nil && !strings.Contains(err.Error(), test.reason) || len(host.Messages()) > 0 {
				t.Errorf("the check found %v", err)
			}
			outcome := "delivered"
			if test.reason != "" {
				outcome = "deferred"
			}
			want(t, target.Deliver(t.Context(), job(plain, ann)), outcome, test.reason)
			for _, password := range []string{asPlain, asLogin} {
				if slices.Contains(host.Commands(), password) != (password == test.sent) {
					t.Errorf("the host was told %q", host.Commands())
				}
			}
		})
	}
}
