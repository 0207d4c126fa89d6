package smtpd

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

// readData returns the message at the start of input and what follows it. Both
// whole and byte by byte, it must read the same.
func readData(t interface{ Fatalf(string, ...any) }, input string) (message, rest string, err error) {
	in := bufio.NewReaderSize(strings.NewReader(input), 16)
	whole, err := io.ReadAll(newDotReader(in))
	after, _ := io.ReadAll(in)
	slow, slowErr := io.ReadAll(iotest.OneByteReader(newDotReader(bufio.NewReader(iotest.OneByteReader(strings.NewReader(input))))))
	if string(slow) != string(whole) || !errors.Is(slowErr, err) {
		t.Fatalf("%q reads as %q (%v), and byte by byte as %q (%v)", input, whole, err, slow, slowErr)
	}
	return string(whole), string(after), err
}

func TestOnlyCRLFDotCRLFEndsAMessage(t *testing.T) {
	for sent, want := range map[string]string{
		"":                    "",
		"..\r\n":              ".\r\n",
		"a\r\n.b\r\n":         "a\r\nb\r\n",
		"a\r\r\n":             "a\r\r\n",
		"a\n.\nMAIL\r\n":      "a\n.\nMAIL\r\n",
		"a\n.\r\nMAIL\r\n":    "a\n.\r\nMAIL\r\n",
		"a\r\n.\nMAIL\r\n":    "a\r\n\nMAIL\r\n",
		"a\r.\r\nMAIL\r\n":    "a\r.\r\nMAIL\r\n",
		"a\r\n.\r\r\nb\r\n":   "a\r\n\r\r\nb\r\n",
		"smtplib\n..b\n\r\n":  "smtplib\n.b\n\r\n",
		"curl\n.profile\r\n":  "curl\n.profile\r\n",
		"\x00\xff\r\n...\r\n": "\x00\xff\r\n..\r\n",
	} {
		if got, rest, err := readData(t, sent+".\r\nQUIT\r\n"); got != want || rest != "QUIT\r\n" || err != nil {
			t.Errorf("%q reads as %q, then %q; error %v", sent, got, rest, err)
		}
	}
}

func TestAnyMessageSurvivesDotStuffing(t *testing.T) {
	lineStart := regexp.MustCompile(`(?m)^\.`)
	rapid.Check(t, func(t *rapid.T) {
		message := rapid.StringMatching(`[a.\r\n]{0,60}\r\n`).Draw(t, "message")
		if got, _, err := readData(t, lineStart.ReplaceAllString(message, "..")+".\r\n"); got != message || err != nil {
			t.Fatalf("got %q, error %v", got, err)
		}
	})
}

func FuzzDotReader(f *testing.F) {
	f.Add("a\r\n..b\n.\r\n.\r\nQUIT")
	f.Fuzz(func(t *testing.T, input string) {
		_, want, ends := strings.Cut("\r\n"+input, "\r\n.\r\n")
		_, rest, err := readData(t, input)
		if ends && (err != nil || rest != want) || !ends && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%q is left; error %v", rest, err)
		}
	})
}

func TestParsePath(t *testing.T) {
	for argument, want := range map[string]string{
		"TO:<a@example.com>":               "a@example.com|",
		"to: <a@example.com>  SIZE=9":      "a@example.com|SIZE=9",
		"TO:a@example.com SIZE=9":          "a@example.com|SIZE=9",
		"TO:<>":                            "|",
		`TO:<"a> \" b"@example.com>`:       `"a> \" b"@example.com|`,
		"TO:<@x.example:a@example.com>":    "a@example.com|",
		"TO:<a@[IPv6:2001:db8::1]>":        "a@[IPv6:2001:db8::1]|",
		"TO:<δοκιμή@example.com> SMTPUTF8": "δοκιμή@example.com|SMTPUTF8",
		"TO:<a@example.com":                "",
		"TO:":                              "",
		"T":                                "",
	} {
		if address, parameters, ok := parsePath(argument, "TO:"); ok != (want != "") || ok && address+"|"+parameters != want {
			t.Errorf("%s gives %q, %q, %t", argument, address, parameters, ok)
		}
	}
}

func FuzzParsePath(f *testing.F) {
	f.Add(`TO:<@a:"b\">"@c> D=e`)
	f.Fuzz(func(t *testing.T, argument string) {
		if address, parameters, _ := parsePath(argument, "TO:"); !strings.Contains(argument, address) || !strings.Contains(argument, parameters) {
			t.Errorf("%q and %q are not in the argument", address, parameters)
		}
	})
}
