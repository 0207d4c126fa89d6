package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"
)

func smtpRoute(s *sink) string {
	return fmt.Sprintf("routes.out = { type = \"smtp\", hosts = [{ address = %q, tls = \"none\" }] }\n", s.Addr())
}

// throughRate submits for one turn, and stops the clock when the sink has it all.
func (b *bench) throughRate(s *sink, dial dialer) (float64, error) {
	var sent atomic.Int64
	before, start := s.received.Load(), time.Now()
	if _, err := b.driveFor(b.turn, mailConnections, dial, &sent); err != nil {
		return 0, err
	}
	for s.received.Load()-before < sent.Load() {
		if time.Since(start) > 50*b.turn || b.ctx.Err() != nil {
			return 0, fmt.Errorf("%d of %d messages arrived", s.received.Load()-before, sent.Load())
		}
		time.Sleep(5 * time.Millisecond)
	}
	return float64(sent.Load()) / time.Since(start).Seconds(), nil
}

func (b *bench) delivery() error {
	const size = 10 << 10
	s, err := startSink()
	if err != nil {
		return err
	}
	defer s.Close()
	postern := b.onPostern(setup{app: smtpRoute(s)}, func(server *server) (float64, error) {
		return b.throughRate(s, smtpSubmitters(server.smtp, server.key, size))
	})
	postfix := b.onPostfix(s.Addr().String(), func(address string) (float64, error) {
		return b.throughRate(s, smtpSubmitters(address, "", size))
	})
	return errors.Join(b.compare("10 KiB mail relayed, SMTP to SMTP", perSecond, postern, contender{"Postfix", 2, postfix}), b.webhookDelay())
}

func (b *bench) webhookDelay() error {
	arrived := make(chan struct{}, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the sender sees any failure
		arrived <- struct{}{}
	}))
	defer hook.Close()
	route := fmt.Sprintf(`routes.hook = { type = "webhook", url = %q, secret = "whsec_%s" }`, hook.URL, base64.StdEncoding.EncodeToString(randomBytes(24)))
	r, err := b.onPostern(setup{app: route}, func(s *server) (float64, error) {
		c, err := s.httpSubmitters(10<<10, minimal)(0)
		if err != nil {
			return 0, err
		}
		defer c.Close()
		return b.latency(func() (time.Duration, error) {
			if err := c.step(); err != nil {
				return 0, err
			}
			accepted := time.Now()
			select {
			case <-arrived:
				return time.Since(accepted), nil
			case <-time.After(10 * time.Second):
				return 0, errors.New("no webhook arrived")
			}
		})
	})()
	b.limit("From the 201 to the webhook", r.value, 10, " ms")
	return err
}
