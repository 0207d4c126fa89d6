package sendmail

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/postern-relay/postern/eml"
)

func TestCompose(t *testing.T) {
	const from, whole = "From: <ann@box.test>\n", "From: a@b\nTo: c@d\n\nbody\n"
	for name, test := range map[string]struct {
		options     Options
		input, want string
		envelope    string // the sender, then the recipients
	}{
		"a whole message": {Options{}, whole, whole, ""},
		"cron": {
			Options{FullName: "CronDaemon", Recipients: []string{"root"}},
			"From: root (Cron Daemon)\nTo: root\nSubject: Cron <root@box> job\n\nTo: body\n",
			"From: root@box.test (Cron Daemon)\nTo: root@box.test\nSubject: Cron <root@box> job\n\nTo: body\n",
			" root@box.test",
		},
		"PHP":           {Options{HeaderRecipients: true}, "To: c@d\r\n\r\nhi\r\n", "From: <ann@box.test>\r\nTo: c@d\r\n\r\nhi\r\n", ""},
		"-f and -F":     {Options{Sender: "www", FullName: "Shop, Inc."}, "To: c@d\n\n", "From: \"Shop, Inc.\" <www@box.test>\nTo: c@d\n\n", "www@box.test"},
		"-f <>":         {Options{Sender: "<>"}, whole, whole, ""},
		"no header":     {Options{}, "Filesystem: full\n", from + "\nFilesystem: full\n", ""},
		"git log":       {Options{}, "commit 1a2b\nDate: today\n\nFix\n", from + "\ncommit 1a2b\nDate: today\n\nFix\n", ""},
		"an mbox line":  {Options{}, "From a@b Mon\n" + whole, "From a@b Mon\n" + whole, ""},
		"JSON output":   {Options{}, `{"ok": true}`, from + "\n" + `{"ok": true}`, ""},
		"no input":      {Options{}, "", from + "\n", ""},
		"BOM":           {Options{}, "\ufeffTO: bo\n\n", "\ufeff" + from + "TO: bo@box.test\n\n", ""},
		"UTF-16":        {Options{}, "\xff\xfeT\x00o\x00:\x00", "\xff\xfeT\x00o\x00:\x00", ""},
		"a lone dot":    {Options{}, whole + "..\n.\r\nlost\n", whole + "..\n", ""},
		"-i":            {Options{IgnoreDots: true}, whole + ".\nkept\n", whole + ".\nkept\n", ""},
		"a long line":   {Options{}, whole + strings.Repeat("x", 4096) + ".\nkept\n", whole + strings.Repeat("x", 4096) + ".\nkept\n", ""},
		"address lists": {Options{Recipients: []string{"bo, Cy <cy@e.f>", "bo"}}, whole, whole, " bo@box.test cy@e.f"},
		"-t adds": {
			Options{HeaderRecipients: true, Recipients: []string{"x@y"}},
			from + "bcc: bo,\n x@y\n\n", from + "bcc: bo@box.test,\n x@y\n\n", " bo@box.test x@y",
		},
	} {
		test.options.User, test.options.Domain = "ann", "box.test"
		m, err := Compose(strings.NewReader(test.input), test.options)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		envelope := strings.Join(append([]string{m.Envelope.From}, m.Envelope.To...), " ")
		if diff := cmp.Diff([]string{test.want, test.envelope}, []string{string(m.Raw), envelope}); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestQualify(t *testing.T) {
	for list, want := range map[string]string{
		"root":                        "root@h",
		"www-data, a@b,\n\tjörg\n":    "www-data@h, a@b,\n\tjörg@h\n",
		`"Doe, Jo" <jo>, (a, b) c@d`:  `"Doe, Jo" <jo@h>, (a, b) c@d`,
		"team: ann, bo;":              "team: ann@h, bo@h;",
		"undisclosed-recipients:;":    "undisclosed-recipients:;",
		"Doe, Jo <jo@b>":              "Doe, Jo <jo@b>",
		"ann, Jo <jo>":                "ann@h, Jo <jo@h>",
		"=?utf-8?q?J=C3=B6rg?= <j@b>": "=?utf-8?q?J=C3=B6rg?= <j@b>",
		"a@[IPv6:2001:db8::1]":        "a@[IPv6:2001:db8::1]",
	} {
		if got := qualify(list, "h"); got != want {
			t.Errorf("qualify(%q) = %q, want %q", list, got, want)
		}
	}
}

func TestArgumentsCannotAddHeaderFields(t *testing.T) {
	const trick = "a@b\nBcc: c@d"
	for _, o := range []Options{{Sender: trick}, {Recipients: []string{trick}}, {Recipients: []string{""}}} {
		if _, err := Compose(strings.NewReader("hi"), o); err == nil {
			t.Errorf("%+v was taken", o)
		}
	}
	m, err := Compose(strings.NewReader("hi"), Options{FullName: trick, User: "ann", Domain: "h"})
	if err != nil || bytes.Contains(m.Raw, []byte("\nBcc")) {
		t.Errorf("got %q, %v", m.Raw, err)
	}
}

func TestHalfAMessageIsNotComposed(t *testing.T) {
	input := io.MultiReader(strings.NewReader("To: a@b\n\nthe first half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if m, err := Compose(input, Options{}); err == nil {
		t.Errorf("got %q", m.Raw)
	}
}

func FuzzCompose(f *testing.F) {
	f.Add("From: root (Cron)\nTo: \"a, b\" <c>, team: d;\n\nbody\n")
	f.Add("\ufeffFrom x\nSubject: y\nno blank line")
	f.Fuzz(func(t *testing.T, input string) {
		m, err := Compose(strings.NewReader(input), Options{IgnoreDots: true, User: "ann", Domain: "h"})
		if err != nil {
			t.Fatal(err)
		}
		before, err := eml.Split([]byte(input))
		if err != nil {
			return
		}
		after, err := eml.Split(m.Raw)
		if err != nil {
			return // the added field took it past a limit
		}
		if _, ok := after.Get("From"); !ok || string(m.Raw[after.Body:]) != input[before.Body:] {
			t.Fatalf("%q became %q", input, m.Raw)
		}
	})
}
