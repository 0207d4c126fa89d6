package relay_test

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/postern-relay/postern/internal/relay"
	"github.com/postern-relay/postern/internal/relay/relaytest"
	"github.com/postern-relay/postern/internal/store/storetest"
	"github.com/postern-relay/postern/internal/wire"
)

func accessNumber(app relay.App, n int) relay.Access {
	digest := sha256.Sum256(binary.AppendVarint(nil, int64(n)))
	return relay.Access{Key: relay.NewKey(app.ID, wire.MailboxID(digest[:])), Digest: digest}
}

func claimMany(t testing.TB, s relay.Store, app relay.App, count int) {
	t.Helper()
	var claims errgroup.Group
	claims.SetLimit(512)
	for n := range count {
		claims.Go(func() error {
			_, err := s.Claim(t.Context(), accessNumber(app, n), &app.Limits)
			return err
		})
	}
	check(t, claims.Wait())
}

// BenchmarkStore leaves out HTTP: 64 clients put, and fetch and prune after every 8.
func BenchmarkStore(b *testing.B) {
	const clients = 64
	for _, size := range []int{1 << 10, 10 << 10, 64 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s, app, ctx := storetest.Open(b).Mailboxes(), relaytest.App(), b.Context()
			claimMany(b, s, app, clients)
			b.ReportAllocs()
			b.ResetTimer()
			var done atomic.Int64
			var load errgroup.Group
			for n := range clients {
				load.Go(func() (err error) {
					u := relay.Upload{Access: accessNumber(app, n), Header: wire.Header{Direction: wire.P2C}, Envelope: envelope(wire.P2C, 1, size)}
					for err == nil && done.Add(1) <= int64(b.N) {
						u.Sequence++
						if err = s.Put(ctx, u, &app.Limits); err != nil || u.Sequence%8 != 0 {
							continue
						}
						if _, err = s.Fetch(ctx, u.Access, wire.P2C, 0, wire.MaxFetch); err == nil {
							err = s.Prune(ctx, u.Access, wire.P2C, u.Sequence)
						}
					}
					return err
				})
			}
			check(b, load.Wait())
		})
	}
}
