package seal

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/postern-relay/postern/internal/relayclient"
	"github.com/postern-relay/postern/internal/wire"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

type envelopeVector struct {
	Credentials                int
	Direction                  wire.Direction
	Sequence                   uint64 `json:",string"`
	After                      uint64 `json:",string"`
	Nonce, Plaintext, Envelope hexBytes
	Error, Why                 string
}

type bodyVector struct {
	Envelopes []hexBytes
	Body      hexBytes
	Why       string
}

type protocolVectors struct {
	Credentials []struct {
		LinkKey, LinkID, Mailbox, Token hexBytes
		Bearer, TokenDigest             string
	}
	Envelopes, Rejections []envelopeVector
	Wire, WireRejections  []bodyVector
}

func loadVectors(t *testing.T) (v protocolVectors, keys []*Keys) {
	t.Helper()
	path := os.Getenv("POSTERN_VECTORS")
	if path == "" {
		t.Skip("set POSTERN_VECTORS to the protocol's published vectors file")
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		t.Fatal(err)
	}
	if min(len(v.Credentials), len(v.Envelopes), len(v.Rejections), len(v.Wire), len(v.WireRejections)) == 0 {
		t.Fatalf("%s lacks a kind of vector", path)
	}
	for _, c := range v.Credentials {
		k, err := Derive(c.LinkKey, c.LinkID)
		if err != nil {
			t.Fatal(err)
		}
		keys = append(keys, k)
	}
	return v, keys
}

func TestCredentialVectors(t *testing.T) {
	v, keys := loadVectors(t)
	for i, want := range v.Credentials {
		k := keys[i]
		if !bytes.Equal(k.Mailbox[:], want.Mailbox) || !bytes.Equal(k.Token[:], want.Token) {
			t.Errorf("credentials %d differ", i)
		}
		relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var claim struct{ TokenDigest string }
			err := json.NewDecoder(r.Body).Decode(&claim)
			if err == nil && claim.TokenDigest == want.TokenDigest && r.Header.Get("Authorization") == "Bearer "+want.Bearer {
				w.WriteHeader(http.StatusCreated)
			}
		}))
		if _, err := relayclient.NewMailbox(relay.Client(), relayclient.App{Origin: relay.URL}, k.Mailbox, k.Token[:]).Claim(t.Context()); err != nil {
			t.Errorf("the claim of credentials %d differs: %v", i, err)
		}
		relay.Close()
	}
}

func TestEnvelopeVectors(t *testing.T) {
	v, keys := loadVectors(t)
	for i, want := range v.Envelopes {
		k, header := keys[want.Credentials], wire.Header{Direction: want.Direction, Sequence: want.Sequence}
		if got, err := k.seal(nil, header, Nonce(want.Nonce), want.Plaintext); err != nil || !bytes.Equal(got, want.Envelope) {
			t.Errorf("envelope %d sealed as %x, %v", i, got, err)
		}
		if h, got, err := k.Open(want.Envelope, want.Direction, 0); err != nil || h != header || !bytes.Equal(got, want.Plaintext) {
			t.Errorf("envelope %d opened as %v, %x, %v", i, h, got, err)
		}
	}
	for _, want := range v.Rejections {
		if _, _, err := keys[want.Credentials].Open(want.Envelope, want.Direction, want.After); err == nil || err.Error() != want.Error {
			t.Errorf("%s: got %v, want %s", want.Why, err, want.Error)
		}
	}
}

func TestBodyVectors(t *testing.T) {
	v, _ := loadVectors(t)
	rewrite := func(body []byte) ([]byte, error) {
		var envelopes [][]byte
		for envelope, err := range wire.ReadBody(bytes.NewReader(body)) {
			if err != nil {
				return nil, err
			}
			envelopes = append(envelopes, bytes.Clone(envelope))
		}
		return wire.AppendBody(nil, envelopes...), nil
	}
	for i, want := range v.Wire {
		if got, err := rewrite(want.Body); err != nil || !bytes.Equal(got, want.Body) {
			t.Errorf("body %d read and written as %x, %v", i, got, err)
		}
	}
	for _, want := range v.WireRejections {
		if _, err := rewrite(want.Body); !errors.Is(err, wire.ErrMalformedBody) {
			t.Errorf("%s: got %v", want.Why, err)
		}
	}
}
