package mailclient_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-relay/postern/mailclient"
)

func TestOnlyFourStatusesAreRetried(t *testing.T) {
	for status := 200; status < 512; status++ {
		if status == http.StatusCreated || http.StatusText(status) == "" {
			continue
		}
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, peer := connect(t, mailclient.Options{}, refuse(status, "some_code", "Location", "/elsewhere"))
				_, err := client.Submit(t.Context(), message())
				if p, ok := errors.AsType[*mailclient.Problem](err); !ok || p.Status != status {
					t.Fatalf("got %v", err)
				}
				want := 1
				if slices.Contains([]int{408, 429, 500, 503}, status) {
					want = 4
				}
				if got := len(peer.requests()); got != want {
					t.Errorf("%d attempts, want %d", got, want)
				}
			})
		})
	}
}

func TestUnknownOutcomesAreRetriedWithTheSameKeyAndBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := message()
		original := string(s.Raw)
		client, peer := connect(t, mailclient.Options{}, hangUp, breakOff, stall, accept)
		time.AfterFunc(time.Millisecond, func() { clear(s.Raw) })
		receipt, err := client.Submit(t.Context(), s)
		if err != nil {
			t.Fatal(err)
		}
		seen := peer.requests()
		if len(seen) != 4 || receipt.Key == "" {
			t.Fatalf("%d attempts under the key %q", len(seen), receipt.Key)
		}
		for i, r := range seen {
			if r.key != receipt.Key || r.body != original {
				t.Errorf("attempt %d sent %q under %q", i+1, r.body, r.key)
			}
		}
	})
}

func TestWaitsDoubleWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		firstWaits := map[time.Duration]bool{}
		for range 50 {
			client, peer := connect(t, mailclient.Options{}, hangUp)
			_, err := client.Submit(t.Context(), message())
			failure, _ := errors.AsType[*mailclient.SubmitError](err)
			if !mailclient.Temporary(err) || failure.Key != peer.requests()[0].key || len(peer.waits()) != 3 {
				t.Fatalf("got %v after the waits %v", err, peer.waits())
			}
			for i, wait := range peer.waits() {
				if least := 250 * time.Millisecond << i; wait < least || wait > 3*least {
					t.Errorf("wait %d is %v", i+1, wait)
				}
			}
			firstWaits[peer.waits()[0]] = true
		}
		if len(firstWaits) < 40 {
			t.Errorf("only %d different waits in 50 calls", len(firstWaits))
		}
	})
}

func TestRetryAfter(t *testing.T) {
	const backoff = 250 * time.Millisecond
	for name, test := range map[string]struct {
		headers []string
		least   time.Duration
	}{
		"seconds":         {[]string{"Retry-After", "7"}, 7 * time.Second},
		"date":            {[]string{"Retry-After", "Sat, 01 Jan 2000 00:01:30 GMT"}, 90 * time.Second},
		"another clock":   {[]string{"Retry-After", "Mon, 04 Jan 2027 10:00:20 GMT", "Date", "Mon, 04 Jan 2027 10:00:00 GMT"}, 20 * time.Second},
		"a date now past": {[]string{"Retry-After", "Fri, 31 Dec 1999 00:00:00 GMT"}, backoff},
		"zero":            {[]string{"Retry-After", "0"}, backoff},
		"negative":        {[]string{"Retry-After", "-5"}, backoff},
		"nonsense":        {[]string{"Retry-After", "soon"}, backoff},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, peer := connect(t, mailclient.Options{}, refuse(429, mailclient.CodeRateLimited, test.headers...), accept)
				if _, err := client.Submit(t.Context(), message()); err != nil {
					t.Fatal(err)
				}
				if wait := peer.waits()[0]; wait < test.least || wait > test.least+time.Second/2 {
					t.Errorf("waited %v, want %v or a little more", wait, test.least)
				}
			})
		})
	}
}

func TestDeadlines(t *testing.T) {
	for name, test := range map[string]struct {
		timeout     time.Duration
		answer      http.HandlerFunc
		attempts    int
		least, most time.Duration
	}{
		"130 s an attempt":           {0, stall, 4, 4 * 130 * time.Second, 4*130*time.Second + 6*time.Second},
		"one for the call":           {200 * time.Second, stall, 2, 200 * time.Second, 200 * time.Second},
		"ten minutes by default":     {0, refuse(503, mailclient.CodeOverloaded, "Retry-After", "250"), 3, 500 * time.Second, 501 * time.Second},
		"no wait that ends too late": {0, refuse(429, mailclient.CodeQuotaExceeded, "Retry-After", "99999999999999999999"), 1, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, peer := connect(t, mailclient.Options{Timeout: test.timeout}, test.answer)
				start := time.Now()
				_, err := client.Submit(t.Context(), message())
				took, attempts := time.Since(start), len(peer.requests())
				if !mailclient.Temporary(err) || attempts != test.attempts || took < test.least || took > test.most {
					t.Errorf("%d attempts in %v: %v", attempts, took, err)
				}
			})
		})
	}
}

func TestCancellingEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := connect(t, mailclient.Options{}, refuse(503, mailclient.CodeOverloaded, "Retry-After", "60"))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		start := time.Now()
		_, err := client.Submit(ctx, message())
		if !errors.Is(err, context.Canceled) || !mailclient.Temporary(err) || time.Since(start) != time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestErrorsSayWhatToDo(t *testing.T) {
	type verdict struct{ temporary, refused, specific bool }
	var (
		later    = verdict{temporary: true}
		skip     = verdict{temporary: true, specific: true}
		refused  = verdict{refused: true, specific: true}
		settings = verdict{}
	)
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		want   verdict
	}{
		"no answer":        {hangUp, later},
		"quota":            {refuse(429, mailclient.CodeQuotaExceeded), later},
		"a proxy's 502":    {respond(502, "<html>"), later},
		"internal error":   {refuse(500, mailclient.CodeInternalError), skip},
		"out of time":      {refuse(503, mailclient.CodeProcessingTimeout), skip},
		"too complex":      {refuse(422, mailclient.CodeEmailTooComplex), refused},
		"conflict":         {refuse(409, mailclient.CodeIdempotencyConflict), refused},
		"sender":           {refuse(403, mailclient.CodeForbidden), refused},
		"a proxy's 413":    {respond(413, "<html>"), refused},
		"scope":            {refuse(403, mailclient.CodeForbidden, "WWW-Authenticate", `Bearer error="insufficient_scope"`), settings},
		"a proxy's 403":    {respond(403, "<html>"), settings},
		"wrong key":        {refuse(401, mailclient.CodeUnauthorized), settings},
		"some web site":    {respond(200, "<html>"), settings},
		"some other API":   {respond(201, `{"ok": true}`), settings},
		"a 201 of no JSON": {respond(201, "done"), settings},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, _ := connect(t, mailclient.Options{}, test.answer)
				_, err := client.Submit(t.Context(), message())
				got := verdict{mailclient.Temporary(err), mailclient.Refused(err), mailclient.MessageSpecific(err)}
				if err == nil || got != test.want {
					t.Errorf("%v is %+v, want %+v", err, got, test.want)
				}
			})
		})
	}
}
