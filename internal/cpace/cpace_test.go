package cpace

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"testing"
)

// The hex values here are the test vectors of draft-irtf-cfrg-cpace-21,
// Appendix B.3, by Michel Abdalla, Björn Haase and Julia Hesse.
const (
	draftPassword = "Password"
	draftChannel  = "\x0bA_initiator\x0bB_responder"
	draftSession  = "7e4b4791d6a8ef019b936c79fb7f2c57"
)

func unhex(t *testing.T, s string) []byte {
	t.Helper()
	b, err := hex.DecodeString(s)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func wantHex(t *testing.T, what string, got []byte, want string) {
	t.Helper()
	if hex.EncodeToString(got) != want {
		t.Errorf("%s = %x, want %s", what, got, want)
	}
}

// draftParty starts with a given scalar, which zeros extend to a seed.
func draftParty(t *testing.T, scalar, data string) *Exchange {
	t.Helper()
	seed := append(unhex(t, scalar), make([]byte, 32)...)
	e, err := Start(bytes.NewReader(seed), []byte(draftPassword), []byte(draftChannel), unhex(t, draftSession), []byte(data))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func keys(t *testing.T, a, b *Exchange) (initiator, responder []byte) {
	t.Helper()
	initiator, errA := a.InitiatorKey(b.Message())
	responder, errB := b.ResponderKey(a.Message())
	if err := errors.Join(errA, errB); err != nil {
		t.Fatal(err)
	}
	return initiator, responder
}

func TestDraftVectors(t *testing.T) {
	g := generator([]byte(draftPassword), []byte(draftChannel), unhex(t, draftSession))
	wantHex(t, "g", g.Encode(nil), "222b6b195fe84b1652badb6f6a3ae3d24341e7306967f0b8115b40d5698c7e56")

	a := draftParty(t, "da3d23700a9e5699258aef94dc060dfda5ebb61f02a5ea77fad53f4ff0976d08", "ADa")
	b := draftParty(t, "d2316b454718c35362d83d69df6320f38578ed5984651435e2949762d900b80d", "ADb")
	wantHex(t, "Ya", a.Message().Share, "d6bac480f2c386c394efc7c47adb9925dcd2630b64f240c50f8d0eec482b9157")
	wantHex(t, "Yb", b.Message().Share, "3ea7e0b19560d7c0b0f5734f63b955286dfa8232b5ebe63324e2d9e7433f7258")

	const isk = "b69effbf61b51d56401c0f65601abe428de8206feaaf0e32198896dcae7b35cd" +
		"2b38950a39dfd5d4a79164614c2984f7daa460b588c1e80c3fa2068af7900447"
	keyA, keyB := keys(t, a, b)
	wantHex(t, "A's ISK", keyA, isk)
	wantHex(t, "B's ISK", keyB, isk)
}

func TestBadSharesAreRefused(t *testing.T) {
	e := draftParty(t, "7cd0e075fa7955ba52c02759a6c90dbbfc10e6d40aea8d283e407d88cf538a05", "")
	for name, share := range map[string][]byte{
		"not an element": unhex(t, "2b3c6b8c4f3800e7aef6864025b4ed79bd599117e427c41bd47d93d654b4a51c"),
		"the identity":   make([]byte, ShareSize),
		"short":          {1},
	} {
		_, errA := e.InitiatorKey(Message{Share: share})
		_, errB := e.ResponderKey(Message{Share: share})
		if !errors.Is(errA, ErrBadShare) || !errors.Is(errB, ErrBadShare) {
			t.Errorf("%s: got %v and %v", name, errA, errB)
		}
	}
}

func TestAnotherPasswordGivesAnotherKey(t *testing.T) {
	a, errA := Start(rand.Reader, []byte("one"), nil, nil, nil)
	b, errB := Start(rand.Reader, []byte("two"), nil, nil, nil)
	if err := errors.Join(errA, errB); err != nil {
		t.Fatal(err)
	}
	if keyA, keyB := keys(t, a, b); bytes.Equal(keyA, keyB) {
		t.Error("the keys agree")
	}
}
