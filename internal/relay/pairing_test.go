package relay_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-relay/postern/internal/relay"
	"github.com/postern-relay/postern/internal/wire"
)

func TestPairingMailboxIsSmall(t *testing.T) {
	b := start(t, relay.PairingApp()).claimed()
	b.put(wire.P2C, 1, wire.PairingPlaintext+1).want(413)
	for _, d := range []wire.Direction{wire.P2C, wire.C2P} {
		for _, sequence := range upTo(1, wire.PairingEnvelopes) {
			b.put(d, sequence, wire.PairingPlaintext).want(201)
		}
		b.put(d, 100, 0).want(507)
	}
	for _, extension := range []string{"/ice", "/signal/primary", "/p2c/push"} {
		b.do("GET", extension, nil).want(404)
	}
}

func TestPairingMailboxLastsTenMinutesWhateverHappens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := start(t, relay.PairingApp()).claimed()
		watcher := b.open("/p2c/watch")
		time.Sleep(10*time.Minute - time.Microsecond)
		b.claim().want(204)
		b.put(wire.P2C, 1, 0).want(201)
		time.Sleep(time.Microsecond)
		b.head(wire.P2C).want(401)
		watcher.hears("1", "close 1001 expired")
	})
}

func TestPairingNamesCannotBeSearched(t *testing.T) {
	for name, guess := range map[string]func(box) reply{
		"by looking":  func(b box) reply { return b.head(wire.P2C) },
		"by claiming": box.claim,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := start(t, relay.PairingApp())
				offer := n.claimed()
				for range 300 { // requests that succeed cost nothing
					offer.head(wire.P2C).want(200)
					time.Sleep(time.Millisecond * 10)
				}
				for range 300 {
					guess(n.newBox().at(elsewhere))
				}
				guess(offer.at(elsewhere)).want(429, "Retry-After", "3") // a hit now looks like a miss
				guess(n.newBox().at(elsewhere)).want(429, "Retry-After", "3")
				offer.head(wire.P2C).want(200)
			})
		})
	}
}
