// Package wire holds what a relay and its clients share of Relay Protocol v1:
// identifiers, limits, the envelope header and the body of a fetch. It knows
// no keys. Integers are big-endian.
//
//	envelope:  version (1) | direction (1) | sequence (8) | nonce (12) | ciphertext | tag (16)
//	wire body: count (4), then length (4) | envelope, for each
package wire

import (
	"encoding/hex"
	"strconv"
)

// Sizes in bytes.
const (
	HeaderSize   = 10
	NonceSize    = 12
	TagSize      = 16
	Overhead     = HeaderSize + NonceSize + TagSize
	MaxPlaintext = 1 << 20
	MaxEnvelope  = MaxPlaintext + Overhead
)

// Counts of envelopes.
const (
	// MaxFetch is the most that one fetch returns.
	MaxFetch = 16
	// MaxBodyCount is the most that a client accepts in one wire body.
	MaxBodyCount = 64
)

// HTTP headers and WebSocket subprotocols.
const (
	HeaderLast   = "X-Relay-Last"
	HeaderMore   = "X-Relay-More"
	HeaderNotify = "X-Relay-Notify"

	Subprotocol             = "zerobyte.v1"
	BearerSubprotocolPrefix = "zerobyte.bearer."
)

// PairingApp is the app id under which every postern server offers
// short-lived mailboxes for the pairing handshake. Each direction of one holds
// up to PairingEnvelopes envelopes with up to PairingPlaintext bytes inside.
const (
	PairingApp       = "019b0000-0000-7000-8000-706169720001"
	PairingEnvelopes = 4
	PairingPlaintext = 4096
)

// A Direction is one of a mailbox's two queues.
type Direction uint8

// The primary writes to P2C and the companion to C2P.
const (
	P2C Direction = 1
	C2P Direction = 2
)

// ParseDirection reads a direction as it is spelt in a path.
func ParseDirection(s string) (Direction, bool) {
	switch s {
	case "p2c":
		return P2C, true
	case "c2p":
		return C2P, true
	}
	return 0, false
}

// String spells d as in a path.
func (d Direction) String() string {
	if d == P2C {
		return "p2c"
	}
	return "c2p"
}

// Reverse returns the other direction.
func (d Direction) Reverse() Direction { return P2C + C2P - d }

// A MailboxID names a mailbox within an app.
type MailboxID [16]byte

// ParseMailboxID reads 32 lowercase hex digits.
func ParseMailboxID(s string) (MailboxID, bool) {
	var id MailboxID
	if len(s) != hex.EncodedLen(len(id)) {
		return id, false
	}
	_, err := hex.Decode(id[:], []byte(s))
	return id, err == nil && id.String() == s
}

// String spells id as in a path.
func (id MailboxID) String() string { return hex.EncodeToString(id[:]) }

// ParseSequence reads a decimal from 1 to 2^64-1 without a leading zero.
func ParseSequence(s string) (uint64, bool) {
	seq, err := strconv.ParseUint(s, 10, 64)
	return seq, err == nil && s[0] != '0'
}
