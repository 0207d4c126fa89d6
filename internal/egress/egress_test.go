package egress

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// answers is a resolver that gives its lists of addresses in turn, then fails.
type answers []string

func (a *answers) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if len(*a) == 0 {
		return nil, &net.DNSError{Name: host, Err: "no such host"}
	}
	var addrs []netip.Addr
	for text := range strings.FieldsSeq((*a)[0]) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	*a = (*a)[1:]
	return addrs, nil
}

func TestDial(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())

	for _, test := range []struct {
		name, host   string
		dns          answers
		allowPrivate bool
		refusal      string
	}{
		{name: "an address is taken as meant", host: "127.0.0.1"},
		{name: "so is localhost", host: "LocalHost."},
		{name: "a name for loopback", host: "hook.example.com", dns: answers{"127.0.0.1"}, refusal: "allow_private"},
		{name: "the same in IPv6 dress", host: "hook.example.com", dns: answers{"::ffff:127.0.0.1"}, refusal: "resolves to 127.0.0.1"},
		{name: "a number is a name", host: "2130706433", dns: answers{"127.0.0.1"}, refusal: "allow_private"},
		{name: "a name under localhost", host: "localhost.example.com", dns: answers{"127.0.0.1"}, refusal: "allow_private"},
		{name: "allowed, and looked up once", host: "hook.example.com", dns: answers{"127.0.0.1"}, allowPrivate: true},
		{name: "several addresses", host: "hook.example.com", dns: answers{"127.0.0.1 127.0.0.1"}, allowPrivate: true},
		{name: "an unknown name", host: "hook.example.com", refusal: "no such host"},
		{name: "an empty answer", host: "hook.example.com", dns: answers{""}, refusal: "has no address"},
	} {
		t.Run(test.name, func(t *testing.T) {
			guard := Guard{Resolver: &test.dns, AllowPrivate: test.allowPrivate}
			conn, err := guard.DialContext(t.Context(), "tcp", net.JoinHostPort(test.host, port))
			if err == nil {
				conn.Close()
			}
			if (err == nil) != (test.refusal == "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
				t.Errorf("got %v, want refusal %q", err, test.refusal)
			}
		})
	}
}

// The tests below only judge addresses: nothing is dialled.

func TestOnePrivateAddressSpoilsAName(t *testing.T) {
	guard := Guard{Resolver: &answers{"2600::1 10.0.0.1"}}
	_, err := guard.resolve(t.Context(), "hook.example.com")
	if err == nil || !strings.Contains(err.Error(), "10.0.0.1, which is not a public address") {
		t.Errorf("got %v, want a refusal of 10.0.0.1", err)
	}
}

func TestPublic(t *testing.T) {
	for want, addrs := range map[bool]string{
		true: `11.0.0.1 100.128.0.1 172.32.0.1 198.20.0.1 2600::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1`,
		false: `0.0.0.0 0.1.2.3 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.16.0.1 192.0.0.8 192.0.2.1
			192.168.0.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1
			64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1::1 fc00::1 fe80::1%eth0 fec0::1 ff02::1`,
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if got := public(netip.MustParseAddr(addr)); got != want {
				t.Errorf("public(%s) = %v", addr, got)
			}
		}
	}
}
