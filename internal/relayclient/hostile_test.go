package relayclient

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-relay/postern/internal/wire"
)

// The relays here misbehave. relay_test.go has the real one.

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func mailboxOn(transport roundTripper) *Mailbox {
	return NewMailbox(&http.Client{Transport: transport}, App{"http://relay.example.com", testApp}, wire.MailboxID{0xab, 0xcd}, make([]byte, 32))
}

func answering(status int, header http.Header, body io.Reader) *Mailbox {
	return mailboxOn(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(body)}, nil
	})
}

func envelope(seq uint64, size int) []byte {
	return append(wire.Header{Direction: wire.P2C, Sequence: seq}.Append(nil), make([]byte, size-wire.HeaderSize)...)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

// silent is a body that sends nothing until its request ends.
type silent struct{ ctx context.Context }

func (s silent) Read([]byte) (int, error) {
	<-s.ctx.Done()
	return 0, context.Cause(s.ctx)
}

func TestRefusalIsTypedAndItsBodyIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for retryAfter, want := range map[string]time.Duration{
			"7": 7 * time.Second, "soon": 0, "-1": 0,
			time.Now().Add(time.Minute).UTC().Format(http.TimeFormat): time.Minute,
		} {
			m := answering(http.StatusConflict, http.Header{"Retry-After": {retryAfter}, wire.HeaderLast: {"9"}}, endless{})
			got, ok := errors.AsType[*StatusError](m.Put(t.Context(), envelope(1, 38), ""))
			if !ok || *got != (StatusError{http.StatusConflict, want, 9}) {
				t.Errorf("Retry-After %q: got %+v", retryAfter, got)
			}
		}
	})
}

func TestRedirectIsNotFollowed(t *testing.T) {
	m := answering(http.StatusTemporaryRedirect, http.Header{"Location": {"http://other.example.com/"}}, http.NoBody)
	_, claimErr := m.Claim(t.Context())
	for _, err := range []error{claimErr, m.Watch(t.Context(), wire.P2C, func() {})} {
		if Status(err) != http.StatusTemporaryRedirect {
			t.Errorf("got %v", err)
		}
	}
}

func TestErrorsHoldNoMailboxID(t *testing.T) {
	m := mailboxOn(func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF })
	for _, err := range []error{m.Erase(t.Context()), m.Watch(t.Context(), wire.P2C, func() {})} {
		if !errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), "abcd") {
			t.Errorf("got %v", err)
		}
	}
}

func TestBadLastIsMalformed(t *testing.T) {
	m := answering(http.StatusOK, http.Header{wire.HeaderLast: {"18446744073709551616"}}, http.NoBody)
	_, headErr := m.Head(t.Context(), wire.P2C)
	_, fetchErr := m.Fetch(t.Context(), wire.P2C, 0, 1)
	if !errors.Is(headErr, ErrMalformed) || !errors.Is(fetchErr, ErrMalformed) {
		t.Errorf("got %v and %v", headErr, fetchErr)
	}
}

func TestSilentRelayTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := mailboxOn(func(r *http.Request) (*http.Response, error) {
			_, err := silent{r.Context()}.Read(nil)
			return nil, err
		})
		for _, err := range []error{m.Put(t.Context(), envelope(1, 38), ""), m.Watch(t.Context(), wire.P2C, func() {})} {
			if !errors.Is(err, ErrStalled) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestFetchWaitsForItsReaderButNotForTheRelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := wire.AppendBody(nil, envelope(1, 38), envelope(2, 38), envelope(3, 38))
		m := mailboxOn(func(r *http.Request) (*http.Response, error) {
			cut := io.MultiReader(bytes.NewReader(body[:len(body)-1]), silent{r.Context()})
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(cut)}, nil
		})
		page, err := m.Fetch(t.Context(), wire.P2C, 0, 16)
		if err != nil {
			t.Fatal(err)
		}
		defer page.Close()
		whole, asked := 0, time.Now()
		for _, err = range page.Envelopes() {
			if err == nil {
				whole++
				time.Sleep(time.Hour)
				asked = time.Now()
			}
		}
		if waited := time.Since(asked); whole != 2 || !errors.Is(err, ErrStalled) || waited != patience {
			t.Errorf("got %d envelopes, then %v after %v", whole, err, waited)
		}
	})
}

func TestPutLetsGoOfTheEnvelope(t *testing.T) {
	var body io.Reader
	m := mailboxOn(func(r *http.Request) (*http.Response, error) {
		body = r.Body
		return &http.Response{StatusCode: http.StatusRequestEntityTooLarge, Body: http.NoBody}, nil
	})
	if err := m.Put(t.Context(), envelope(1, 1000), ""); Status(err) != http.StatusRequestEntityTooLarge {
		t.Errorf("got %v", err)
	}
	if n, _ := body.Read(make([]byte, 1)); n != 0 {
		t.Error("the transport can still read it")
	}
}
