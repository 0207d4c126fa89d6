package relayclient

import (
	"strings"
	"testing"
)

const testApp = "019a0d4e-6b1c-7f3a-9c2d-5e8f7a6b4c3d"

func TestParseRelay(t *testing.T) {
	for text, want := range map[string]App{
		"post.example.com":                                  {"https://post.example.com", ""},
		"localhost:8080":                                    {"http://localhost:8080", ""},
		"[::1]:8080/":                                       {"http://[::1]:8080", ""},
		"HTTP://example.com/v1/":                            {"http://example.com", ""},
		"https://127.0.0.1/v1/" + testApp:                   {"https://127.0.0.1", testApp},
		" example.com/post/v1/" + testApp + "/\r\n":         {"https://example.com/post", testApp},
		"http://example.com/v1/" + strings.ToUpper(testApp): {"http://example.com", testApp},
	} {
		if got, err := ParseRelay(text); got != want || err != nil {
			t.Errorf("ParseRelay(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseAppNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "no host",
		"example.com":                   "names no app",
		"ftp://example.com":             "not an http",
		"example.com/v1/default":        "UUID",
		"https://u:secret@example.com/": "no user",
		"https://u:secret@exam ple.com": "not a URL",
	} {
		_, err := ParseApp(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("ParseApp(%q) fails with %v, want %q", text, err, want)
		}
	}
}
