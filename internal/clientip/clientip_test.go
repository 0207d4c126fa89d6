package clientip_test

import (
	"net/http"
	"net/netip"
	"testing"

	"github.com/postern-relay/postern/internal/clientip"
)

func behindProxies() clientip.Resolver {
	return clientip.Resolver{Trusted: []netip.Prefix{
		netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fe80::/10"),
	}}
}

func request(peer string, forwarded ...string) *http.Request {
	return &http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": forwarded}}
}

func TestClient(t *testing.T) {
	for name, tc := range map[string]struct {
		r    *http.Request
		want string
	}{
		"direct":                      {request("192.0.2.1:9"), "192.0.2.1"},
		"a stranger's header":         {request("192.0.2.1:9", "198.51.100.1"), "192.0.2.1"},
		"one proxy":                   {request("10.0.0.1:9", "192.0.2.1"), "192.0.2.1"},
		"forged start":                {request("10.0.0.1:9", "198.51.100.1, 10.0.0.7, 192.0.2.1"), "192.0.2.1"},
		"two proxies":                 {request("10.0.0.1:9", "192.0.2.1,10.0.0.2"), "192.0.2.1"},
		"a line for each proxy":       {request("10.0.0.1:9", "198.51.100.1", "192.0.2.1", "10.0.0.2"), "192.0.2.1"},
		"the proxy itself":            {request("10.0.0.1:9"), "10.0.0.1"},
		"only proxies":                {request("10.0.0.1:9", "10.0.0.2"), "10.0.0.2"},
		"a hop that is no address":    {request("10.0.0.1:9", "192.0.2.1, unknown"), "10.0.0.1"},
		"a hop with a port":           {request("10.0.0.1:9", "192.0.2.1:4711"), "192.0.2.1"},
		"IPv6 by its /64":             {request("[2001:db8:1:2:3:4:5:6]:9"), "2001:db8:1:2::"},
		"IPv4 on a dual-stack socket": {request("[::ffff:10.0.0.1]:9", "::ffff:192.0.2.1"), "192.0.2.1"},
		"a proxy with a zone":         {request("[fe80::1%eth0]:9", "2001:db8::1"), "2001:db8::"},
	} {
		if got := behindProxies().Client(tc.r).String(); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func FuzzWhatAClientSendsCannotChangeItsAddress(f *testing.F) {
	f.Add("198.51.100.1")
	f.Add(",, 10.0.0.1,")
	f.Fuzz(func(t *testing.T, sent string) {
		if got := behindProxies().Client(request("10.0.0.1:9", sent, sent+", 192.0.2.1")); got.String() != "192.0.2.1" {
			t.Errorf("got %s", got)
		}
	})
}
