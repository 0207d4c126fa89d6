package link_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/postern-relay/postern/internal/relay/relaytest"
	"github.com/postern-relay/postern/internal/wire"
	"github.com/postern-relay/postern/link"
)

func emptyHome(t *testing.T, client *http.Client) *link.Home {
	t.Helper()
	home, err := link.Open(t.TempDir(), link.Options{Client: client})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { home.Close() })
	return home
}

func TestNameIsCheckedBeforeACodeIsShown(t *testing.T) {
	appURL, home := relaytest.Serve(t).AppURL, emptyHome(t, nil)
	if _, _, err := home.PairRaw(t.Context(), "taken", appURL); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]error{"taken": link.ErrExists, "../x": link.ErrName} {
		_, err := home.Pair(t.Context(), name, appURL, func(link.Invitation) { t.Fatal("a code was shown") })
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

// A doneDropper claims to have stored the handshake's last message.
type doneDropper struct{}

func (doneDropper) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.URL.Path, wire.PairingApp) && strings.HasSuffix(r.URL.Path, "/c2p/2") {
		return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, nil
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestOffererThatGivesUpTellsAJoinerThatDidNot(t *testing.T) {
	appURL := relaytest.Serve(t).AppURL
	offerer, joiner := emptyHome(t, nil), emptyHome(t, &http.Client{Transport: doneDropper{}})
	ctx, giveUp := context.WithCancel(t.Context())
	invited, paired := make(chan link.Invitation), make(chan error)
	go func() {
		_, err := offerer.Pair(ctx, "joiner", appURL, func(i link.Invitation) { invited <- i })
		paired <- err
	}()
	invitation := <-invited
	l, joinErr := joiner.Join(t.Context(), "offerer", invitation.Relay, invitation.Code)
	giveUp()
	if err := <-paired; joinErr != nil || !errors.Is(err, context.Canceled) {
		t.Fatalf("Join gave %v and Pair %v", joinErr, err)
	}

	if names, err := offerer.Names(); len(names) > 0 || err != nil {
		t.Errorf("the offerer has the links %q (%v)", names, err)
	}
	if _, err := l.Send(t.Context(), link.Text("hello")); !errors.Is(err, link.ErrUnpaired) {
		t.Errorf("the joiner's first message gives %v", err)
	}
}
