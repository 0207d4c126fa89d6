package seal

import (
	"bytes"
	"errors"
	"testing"

	"github.com/postern-relay/postern/internal/wire"
)

func testKeys(t *testing.T, fill byte) *Keys {
	t.Helper()
	keys, err := Derive(bytes.Repeat([]byte{fill}, KeySize), make([]byte, IDSize))
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestDeriveRefusesOtherLengths(t *testing.T) {
	for _, sizes := range [][2]int{{31, 16}, {33, 16}, {32, 15}, {32, 17}, {0, 0}} {
		if _, err := Derive(make([]byte, sizes[0]), make([]byte, sizes[1])); !errors.Is(err, ErrInvalidKey) {
			t.Errorf("%v: got %v", sizes, err)
		}
	}
}

func TestSealLimits(t *testing.T) {
	keys := testKeys(t, 1)
	for _, test := range []struct {
		sequence uint64
		size     int
		want     error
	}{
		{1, 0, nil},
		{1<<64 - 1, wire.MaxPlaintext, nil},
		{1, wire.MaxPlaintext + 1, wire.ErrTooLarge},
		{0, 1, wire.ErrMalformed},
	} {
		header, plaintext := wire.Header{Direction: wire.C2P, Sequence: test.sequence}, bytes.Repeat([]byte{7}, test.size)
		envelope, err := keys.Seal(nil, header, plaintext)
		if !errors.Is(err, test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
		if err != nil {
			continue
		}
		if h, got, err := keys.Open(envelope, wire.C2P, 0); err != nil || h != header || !bytes.Equal(got, plaintext) {
			t.Errorf("%+v: opened as %v, %d bytes, %v", test, h, len(got), err)
		}
	}
}

func TestOpenRefusesEveryChange(t *testing.T) {
	keys := testKeys(t, 1)
	envelope, err := keys.Seal(nil, wire.Header{Direction: wire.P2C, Sequence: 5}, []byte("text"))
	if err != nil {
		t.Fatal(err)
	}
	for bit := range 8 * len(envelope) {
		changed := bytes.Clone(envelope)
		changed[bit/8] ^= 1 << (bit % 8)
		if _, _, err := keys.Open(changed, wire.P2C, 0); err == nil {
			t.Errorf("opened with bit %d flipped", bit)
		}
	}
	if _, _, err := keys.Open(envelope, wire.C2P, 0); !errors.Is(err, ErrWrongDirection) {
		t.Errorf("reflected: %v", err)
	}
	if _, _, err := keys.Open(envelope, wire.P2C, 5); !errors.Is(err, ErrReplayed) {
		t.Errorf("replayed: %v", err)
	}
	if _, _, err := testKeys(t, 2).Open(envelope, wire.P2C, 0); !errors.Is(err, ErrAuthentication) {
		t.Errorf("under another key: %v", err)
	}
}
