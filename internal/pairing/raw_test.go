package pairing

import (
	"errors"
	"strings"
	"testing"

	"github.com/postern-relay/postern/internal/relayclient"
)

func someApp() relayclient.App {
	return relayclient.App{Origin: "https://example.com", ID: testAppID}
}

func TestRawTextGivesTheOtherEnd(t *testing.T) {
	own, text := NewRaw(someApp())
	other := own
	other.Primary = true
	for typed, want := range map[string]Credentials{
		text:                                     other,
		"\ufeff '" + text + "'\r\n":              other,
		text + "&new=1":                          other,
		strings.Replace(text, "&l=", "=&l=", 1):  other,
		strings.Replace(text, "&r=c", "&r=p", 1): own,
	} {
		if got, err := ParseRaw(someApp(), typed); got != want || err != nil || !IsRaw(typed) {
			t.Errorf("%q gives %+v, %v", typed, got, err)
		}
	}
	if _, err := ParseRaw(relayclient.App{Origin: "https://example.com"}, text); !errors.Is(err, ErrNeedApp) {
		t.Errorf("without an app: got %v", err)
	}
}

func TestBadRawTextIsExplainedButNotQuoted(t *testing.T) {
	_, text := NewRaw(someApp())
	key := text[len("zerobyte:1?k="):strings.Index(text, "&")]
	for typed, want := range map[string]string{
		strings.Replace(text, ":1?", ":2?", 1):   "begins with",
		strings.Replace(text, key, key[:40], 1):  "k=",
		strings.Replace(text, "&l=", "&l=z", 1):  "l=",
		strings.Replace(text, "&r=c", "", 1):     "r=",
		strings.Replace(text, "&l=", "%z&l=", 1): "query",
	} {
		_, err := ParseRaw(someApp(), typed)
		if !errors.Is(err, ErrBadCode) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key[:8]) {
			t.Errorf("%q fails with %v, want %q", typed, err, want)
		}
	}
}

func FuzzParseRaw(f *testing.F) {
	_, text := NewRaw(someApp())
	f.Add(text)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := ParseRaw(someApp(), text); err != nil && !errors.Is(err, ErrBadCode) {
			t.Errorf("got %v", err)
		}
	})
}
