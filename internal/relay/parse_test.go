package relay

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"path"
	"reflect"
	"testing"

	"github.com/gobwas/ws"

	"github.com/postern-relay/postern/internal/wire"
)

// A path that names an envelope has one spelling, but for its slashes and dots.
func FuzzRoute(f *testing.F) {
	r := &Relay{hub: &hub{}}
	r.SetApps([]App{PairingApp()})
	f.Add("/v1/" + wire.PairingApp + "/mailbox/000102030405060708090a0b0c0d0e0f/p2c/18446744073709551615?after=1&limit=20")
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		rt, ok := r.parseRoute(u)
		spelt := fmt.Sprintf("/v1/%s/mailbox/%s/%s/%d", rt.key.App(), rt.key.mailbox(), rt.direction, rt.sequence)
		if ok && rt.resource == envelopeResource && (rt.sequence == 0 || path.Clean(u.Path) != spelt) {
			t.Errorf("read as %s", spelt)
		}
		if _, limit, ok := parseFetchQuery(u.RawQuery); ok && (limit < 1 || limit > wire.MaxFetch) {
			t.Errorf("the limit is %d", limit)
		}
	})
}

type discardingConn struct{ net.Conn }

func (discardingConn) Write(b []byte) (int, error) { return len(b), nil }

func FuzzFrames(f *testing.F) {
	for _, frame := range []ws.Frame{
		ws.NewTextFrame([]byte("ping")), ws.NewFrame(ws.OpBinary, false, make([]byte, 200)),
		ws.NewPingFrame(nil), ws.NewCloseFrame(ws.NewCloseFrameBody(1000, "bye")),
	} {
		f.Add(bytes.Repeat(ws.MustCompileFrame(ws.MaskFrame(frame)), 2), true)
	}
	conn, other := net.Pipe()
	defer conn.Close()
	defer other.Close()
	f.Fuzz(func(t *testing.T, input []byte, signal bool) {
		s := &socket{relay: &Relay{hub: &hub{}}, app: &App{Unthrottled: true}, conn: discardingConn{conn}}
		if signal {
			s.channel = signalPrimary
		}
		var partial message
		var err error
		for source := bytes.NewReader(input); err == nil; {
			if err = s.readFrame(source, &partial); len(partial.data) > maxMessage || !signal && len(partial.data) > len("ping") {
				t.Fatalf("it holds %d bytes", len(partial.data))
			}
		}
		if !s.isClosing() && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("it ended with %v, which tells the client nothing", err)
		}
	})
}

func FuzzEvent(f *testing.F) {
	f.Add(event{kind: eventFrame, data: []byte("frame")}.encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if e, ok := decodeEvent(encoded); ok && !bytes.Equal(e.encode(), encoded) {
			t.Errorf("decoded as %+v", e)
		}
	})
}

// Nodes of two versions exchange events during an upgrade.
func TestEventLayout(t *testing.T) {
	encoded, _ := hex.DecodeString("0603" + "aa000000000000000000000000000000" + "000000000000000000000000000000bb" +
		"0000000000000001" + "0000000000000002" + "0000000000000003" + "cc")
	want := event{eventFrame, address{Key{0: 0xaa, 31: 0xbb}, signalPrimary}, 1, 2, 3, []byte{0xcc}}
	if got, _ := decodeEvent(encoded); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
