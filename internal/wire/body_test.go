package wire_test

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/postern-relay/postern/internal/wire"
)

func readAll(r io.Reader) (envelopes [][]byte, err error) {
	for envelope, err := range wire.ReadBody(r) {
		if err != nil {
			return envelopes, err
		}
		envelopes = append(envelopes, bytes.Clone(envelope))
	}
	return envelopes, nil
}

func TestBodyLimits(t *testing.T) {
	two := wire.AppendBody(nil, []byte("one"), []byte("two"))
	for name, test := range map[string]struct {
		body []byte
		want error
	}{
		"no envelopes":     {wire.AppendBody(nil), nil},
		"most envelopes":   {wire.AppendBody(nil, make([][]byte, wire.MaxBodyCount)...), nil},
		"one too many":     {wire.AppendBody(nil, make([][]byte, wire.MaxBodyCount+1)...), wire.ErrMalformedBody},
		"largest envelope": {wire.AppendBody(nil, make([]byte, wire.MaxEnvelope)), nil},
		"one byte larger":  {wire.AppendBody(nil, make([]byte, wire.MaxEnvelope+1)), wire.ErrMalformedBody},
		"empty":            {nil, wire.ErrMalformedBody},
		"cut short":        {two[:len(two)-1], wire.ErrMalformedBody},
		"trailing byte":    {append(bytes.Clone(two), 0), wire.ErrMalformedBody},
	} {
		if _, err := readAll(iotest.HalfReader(bytes.NewReader(test.body))); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestReadBodyPassesOnReadErrors(t *testing.T) {
	body := wire.AppendBody(nil, []byte("one"))
	for n := range len(body) + 1 {
		r := io.MultiReader(bytes.NewReader(body[:n]), iotest.ErrReader(iotest.ErrTimeout))
		if _, err := readAll(r); !errors.Is(err, iotest.ErrTimeout) {
			t.Errorf("after %d bytes: got %v", n, err)
		}
	}
}

func FuzzReadBody(f *testing.F) {
	f.Add(wire.AppendBody(nil))
	f.Add(wire.AppendBody(nil, []byte("one"), nil, []byte("three")))
	f.Fuzz(func(t *testing.T, body []byte) {
		envelopes, err := readAll(bytes.NewReader(body))
		if err == nil && !bytes.Equal(wire.AppendBody(nil, envelopes...), body) {
			t.Error("accepted a body that its envelopes do not add up to")
		}
		if err != nil && !errors.Is(err, wire.ErrMalformedBody) {
			t.Errorf("unexpected kind of error: %v", err)
		}
	})
}
