package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/store"
	"github.com/postern-relay/postern/internal/store/storetest"
	"github.com/postern-relay/postern/internal/testenv"
)

var seeded = flag.Int("messages", 100_000, "how many messages BenchmarkPages stores")

// BenchmarkPages times every page, from the cookie to the last byte, on a large store:
//
//	go test ./internal/console -run '^$' -bench Pages -messages 1000000 -timeout 1h
func BenchmarkPages(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkPages(b, storetest.Open(b)) })
	b.Run("postgres", func(b *testing.B) { benchmarkPages(b, storetest.OpenWith(b, db.Options{URL: testenv.Postgres(b)})) })
}

func benchmarkPages(b *testing.B, st *store.Store) {
	r := newRig(b, st)
	storetest.Seed(b, st, r.shop.App, *seeded)
	u := r.signIn(r.shop, apikey.All)
	early := u.get("/messages?q=user100@bounce.example").find(`href="/messages/([^"]+)"`)
	for _, page := range []struct{ name, path string }{
		{"overview", "/"},
		{"first page", "/messages"},
		{"deep page", "/messages?before=" + early},
		{"rare status", "/messages?status=queued"},
		{"common word", "/messages?q=order"},
		{"one letter", "/messages?q=u"},
		{"one address", fmt.Sprintf("/messages?q=user%d@example.org", *seeded/7|1)},
		{"absent word", "/messages?q=zebra"},
		{"common words never together", "/messages?q=invoice+welcome"},
		{"word and status never together", "/messages?q=receipt&status=failed"},
		{"message", "/messages/" + early},
		{"inspect", "/inspect"},
		{"keys", "/keys"},
	} {
		b.Run(page.name, func(b *testing.B) {
			timePage(b, func() answer { return u.get(page.path) })
		})
	}
}

// BenchmarkLargeMessage times the page of a message that is all HTML, or one image.
func BenchmarkLargeMessage(b *testing.B) {
	r := newRig(b, storetest.Open(b))
	u := r.signIn(r.shop, apikey.All)
	for _, size := range []int{100 << 10, 1 << 20, 7 << 20} {
		for kind, message := range map[string]string{"html": htmlMail(size, 1), "image": htmlMail(1, size)} {
			path := r.submit(r.shop, message)
			b.Run(fmt.Sprintf("%s/%dKiB", kind, size>>10), func(b *testing.B) {
				b.ReportAllocs()
				timePage(b, func() answer { return u.get(path) })
			})
		}
	}
}

func timePage(b *testing.B, get func() answer) {
	var worst time.Duration
	for b.Loop() {
		start := time.Now()
		get().want(http.StatusOK)
		worst = max(worst, time.Since(start))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/page")
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
}
