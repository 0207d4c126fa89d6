package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
)

// Peer returns a web address's host and port. The rest of it may be secret.
func Peer(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

// Probe connects to a web address and verifies any certificate. It makes no
// request, since any request might be acted upon.
func (g Guard) Probe(ctx context.Context, u *url.URL, config *tls.Config) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := g.DialContext(ctx, "tcp", Peer(u))
	if err != nil {
		return err
	}
	defer conn.Close()
	if u.Scheme != "https" {
		return nil
	}
	config = config.Clone()
	config.ServerName = u.Hostname()
	return tls.Client(conn, config).HandshakeContext(ctx)
}
