package eml_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postern-relay/postern/eml"
)

// cases returns the messages in testdata/cases by their path without the
// extension. Each stands for a kind of mail that parsers get wrong.
func cases(tb testing.TB) map[string][]byte {
	tb.Helper()
	paths, err := filepath.Glob("testdata/cases/*.eml")
	if err != nil || len(paths) == 0 {
		tb.Fatalf("no cases: %v", err)
	}
	all := map[string][]byte{}
	for _, path := range paths {
		all[strings.TrimSuffix(path, ".eml")] = readFile(tb, path)
	}
	return all
}

func TestCases(t *testing.T) {
	type file struct {
		Filename    string `json:"filename"`
		ContentType string `json:"content_type"`
		Size        int    `json:"size"`
		SHA256      string `json:"sha256"`
	}
	type answer struct {
		Subject, Date string
		From, To, Cc  []eml.Address
		Attachments   []file
		TextContains  []string `json:"text_contains"`
		HTMLContains  []string `json:"html_contains"`
	}
	for path, raw := range cases(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			m := parse(t, raw)
			var got, want answer
			unmarshal(t, m.AppendJSON(nil), &got)
			unmarshal(t, m.AppendJSON(nil), &want)
			unmarshal(t, readFile(t, path+".json"), &want) // it replaces the members that it names
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(want, "TextContains", "HTMLContains")); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			wantInOrder(t, m.Text, want.TextContains)
			wantInOrder(t, m.HTML, want.HTMLContains)
		})
	}
}

func wantInOrder(t *testing.T, text string, pieces []string) {
	t.Helper()
	for _, piece := range pieces {
		_, rest, ok := strings.Cut(text, piece)
		if !ok {
			t.Fatalf("%q is not in %q", piece, text)
		}
		text = rest
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	prefix := func(s string) func([]byte) []byte {
		return func(raw []byte) []byte { return append([]byte(s), raw...) }
	}
	lineEnds := func(end string) func([]byte) []byte {
		return func(raw []byte) []byte { return bytes.ReplaceAll(raw, []byte("\r\n"), []byte(end)) }
	}
	const mboxLine = "From ann@example.com Sat Jan  2 10:00:00 2027\n"
	ways := map[string]func([]byte) []byte{
		"LF":                    lineEnds("\n"),
		"BOM":                   prefix("\ufeff"),
		"blank lines":           prefix("\r\n \r\n\n"),
		"mbox line":             prefix(mboxLine),
		"BOM, blanks, mbox":     prefix("\ufeff\n\n" + mboxLine),
		"upper-case MIME names": upperCaseMIME,
	}
	for path, raw := range cases(t) {
		raw = bytes.TrimPrefix(raw, []byte("\ufeff"))
		want := parse(t, raw)
		for way, save := range ways {
			t.Run(filepath.Base(path)+"/"+way, func(t *testing.T) {
				diff := cmp.Diff(want, parse(t, save(raw)),
					cmpopts.IgnoreFields(*want, "Headers", "Parts", "Usage"),
					cmp.Transformer("content", func(a eml.Attachment) []string {
						content := strings.ToLower(strings.ReplaceAll(string(a.Bytes()), "\r\n", "\n"))
						return []string{a.Filename, a.ContentType, content}
					}))
				if diff != "" {
					t.Errorf("-clean +saved:\n%s", diff)
				}
			})
		}
	}
}

func upperCaseMIME(raw []byte) []byte {
	for _, word := range []string{
		"From:", "To:", "Subject:", "Date:", "Content-Type:", "Content-Disposition: attachment", "Content-Transfer-Encoding:",
		"multipart/", "text/plain", "boundary=", "charset=", "filename", ": base64", ": quoted-printable",
	} {
		raw = bytes.ReplaceAll(raw, []byte(word), []byte(strings.ToUpper(word)))
	}
	return raw
}
