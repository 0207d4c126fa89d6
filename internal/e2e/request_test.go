package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/postern-relay/postern/internal/wire"
)

// A request can be sent to any server, and more than once.
type request struct {
	method, path, body string
	headers            []string // names and values in turn
}

type reply struct {
	status int
	header http.Header
	body   string
}

// try is for a request that may get no answer.
func (r request) try(ctx context.Context, transport http.RoundTripper, server string) (reply, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, server+r.path, strings.NewReader(r.body))
	if err != nil {
		return reply{}, err
	}
	out.GetBody = nil // or net/http might send it twice
	for header := range slices.Chunk(r.headers, 2) {
		out.Header.Set(header[0], header[1])
	}
	response, err := transport.RoundTrip(out)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(content)}, err
}

// with returns r with further headers, which replace any of the same name.
func (r request) with(headers ...string) request {
	r.headers = slices.Concat(r.headers, headers)
	return r
}

// do makes one request on a new connection.
func (s *server) do(r request) reply {
	s.t.Helper()
	return call(s.t, r.method, s.url+r.path, r.body, r.headers...)
}

// call makes one request on a new connection. Headers are names and values in turn.
func call(t testing.TB, method, url, body string, headers ...string) reply {
	t.Helper()
	return callWith(t, &http.Transport{DisableKeepAlives: true}, method, url, body, headers...)
}

func callWith(t testing.TB, transport http.RoundTripper, method, url, body string, headers ...string) reply {
	t.Helper()
	answer, err := request{method, "", body, headers}.try(t.Context(), transport, url)
	if err != nil {
		t.Fatalf("%s %s: %v", method, url, err)
	}
	return answer
}

// want ends the test unless the reply has the given status.
func (r reply) want(t testing.TB, status int) reply {
	t.Helper()
	if r.status != status {
		t.Fatalf("status %d, want %d: %.500s", r.status, status, r.body)
	}
	return r
}

// messageID returns the id in the mail API's answer, if there is one.
func (r reply) messageID() string {
	var answer struct{ ID string }
	_ = json.Unmarshal([]byte(r.body), &answer)
	return answer.ID
}

// payloads returns what the envelopes of a fetch were made of.
func (r reply) payloads() (payloads []string) {
	for envelope, err := range wire.ReadBody(strings.NewReader(r.body)) {
		if err != nil {
			return append(payloads, err.Error())
		}
		payloads = append(payloads, string(envelope[wire.Overhead:]))
	}
	return payloads
}

// A relayBox makes the requests about one mailbox's direction p2c. Its
// envelopes are not sealed, which a blind relay cannot tell.
type relayBox struct {
	app   string
	id    wire.MailboxID
	token [32]byte
}

func newRelayBox() relayBox {
	box := relayBox{app: appID}
	rand.Read(box.id[:])
	rand.Read(box.token[:])
	return box
}

func (b relayBox) bearer() string { return base64.RawURLEncoding.EncodeToString(b.token[:]) }
func (b relayBox) digest() string { return fmt.Sprintf("%x", sha256.Sum256(b.token[:])) }

func (b relayBox) request(method, path, body string) request {
	return request{method, fmt.Sprintf("/v1/%s/mailbox/%s%s", b.app, b.id, path), body, []string{"Authorization", "Bearer " + b.bearer()}}
}

func (b relayBox) claim() request {
	return b.request(http.MethodPut, "", fmt.Sprintf(`{"tokenDigest":%q}`, b.digest()))
}

func (b relayBox) put(sequence uint64, payload string) request {
	envelope := bytes.NewBuffer(wire.Header{Direction: wire.P2C, Sequence: sequence}.Append(nil))
	envelope.Write(make([]byte, wire.Overhead-wire.HeaderSize))
	return b.request(http.MethodPut, fmt.Sprint("/p2c/", sequence), envelope.String()+payload)
}

func (b relayBox) fetch(after uint64) request {
	return b.request(http.MethodGet, fmt.Sprint("/p2c?after=", after), "")
}

func (b relayBox) prune(through uint64) request {
	return b.request(http.MethodDelete, fmt.Sprint("/p2c?through=", through), "")
}

func (b relayBox) erase() request { return b.request(http.MethodDelete, "", "") }

// An apiKey makes requests to the mail API.
type apiKey string

func (k apiKey) request(method, path string) request {
	return request{method, "/v1/messages" + path, "", []string{"Authorization", "Bearer " + string(k)}}
}

func (k apiKey) submit(idempotencyKey, message string) request {
	r := k.request(http.MethodPost, "").with("Idempotency-Key", idempotencyKey, "Content-Type", "message/rfc822")
	r.body = message
	return r
}

// plainMail returns a message with the given text.
func plainMail(text string) string {
	return "From: app@example.com\r\nTo: ops@example.org\r\nSubject: A test\r\n\r\n" + text + "\r\n"
}
