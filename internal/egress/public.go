package egress

import (
	"net/netip"
	"slices"
)

// public reports whether addr is an ordinary address on the Internet.
func public(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if within(addr, "64:ff9b::/96") { // RFC 6052: an IPv4 address behind NAT64
		bytes := addr.As16()
		addr = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	if !addr.IsGlobalUnicast() || addr.IsPrivate() {
		return false
	}
	if addr.Is4() {
		return !within(addr,
			"0.0.0.0/8",      // this network, RFC 791
			"100.64.0.0/10",  // carrier-grade NAT, RFC 6598
			"192.0.0.0/24",   // protocol assignments, RFC 6890
			"192.88.99.0/24", // 6to4 relays, RFC 7526
			"198.18.0.0/15",  // benchmarking, RFC 2544
			"240.0.0.0/4",    // reserved, RFC 1112
			// documentation, RFC 5737
			"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24")
	}
	return within(addr, "2000::/3") && !within(addr,
		"2001::/23",                  // protocol assignments and Teredo, RFC 2928
		"2002::/16",                  // 6to4, which wraps any IPv4 address, RFC 3056
		"2001:db8::/32", "3fff::/20") // documentation, RFC 3849 and RFC 9637
}

func within(addr netip.Addr, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		return netip.MustParsePrefix(prefix).Contains(addr)
	})
}
