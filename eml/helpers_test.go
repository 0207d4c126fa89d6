package eml_test

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postern-relay/postern/eml"
)

const (
	head      = "From: ann@example.com\r\nTo: bo@example.org\r\nSubject: Hello\r\n"
	enclosing = "Content-Type: message/rfc822\r\n\r\n"
	textPart  = "\r\nx"
	imagePart = "Content-Type: image/png\r\n\r\nx"
)

// limitOf returns the limit that err names, or "" for no error.
func limitOf(t *testing.T, err error) eml.Limit {
	t.Helper()
	if err == nil {
		return ""
	}
	tooLarge, ok := errors.AsType[*eml.LimitError](err)
	if !ok {
		t.Fatal(err)
	}
	return tooLarge.Limit
}

// mixed returns a multipart/mixed entity.
func mixed(parts ...string) string { return multipartOf("mixed", parts...) }

// multipartOf uses the subtype as its boundary.
func multipartOf(subtype string, parts ...string) string {
	delimiter := "\r\n--" + subtype
	return "Content-Type: multipart/" + subtype + "; boundary=" + subtype + "\r\n" +
		delimiter + "\r\n" + strings.Join(parts, delimiter+"\r\n") + delimiter + "--\r\n"
}

func parse[T string | []byte](tb testing.TB, raw T) *eml.Message {
	tb.Helper()
	m, err := eml.Parse([]byte(raw))
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

func readFile(tb testing.TB, path string) []byte {
	tb.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return content
}

func unmarshal(tb testing.TB, text []byte, into any) {
	tb.Helper()
	if err := json.Unmarshal(text, into); err != nil {
		tb.Fatal(err)
	}
}

// same reports how got differs from want. An empty list equals none.
func same[T any](t *testing.T, input string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%.300q: -want +got:\n%s", input, diff)
	}
}
