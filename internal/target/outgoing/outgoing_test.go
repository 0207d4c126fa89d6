package outgoing

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/queue/queuetest"
)

func mailed(raw []byte) ([]byte, error) {
	wire, err := ForSMTP(queuetest.Record(), raw)
	return bytes.Join([][]byte{wire.Header, wire.Body}, []byte(crlf)), err
}

func TestForSMTP(t *testing.T) {
	const (
		complete = "Date: Fri, 1 Jan 2027 09:00:00 +0100\r\nmessage-id: <a@b>\r\n"
		added    = "Date: Sat, 02 Jan 2027 10:00:00 +0000\r\nMessage-ID: <019b7c2a-4000-7000-8000-000000000001@example.com>\r\n"
	)
	for raw, want := range map[string]string{
		complete + "Subject:  as\r\n\tsent \r\n\r\n.body\r\n":                    complete + "Subject:  as\r\n\tsent \r\n\r\n.body\r\n",
		"Subject: a\n\nLF\nCR\rCRCRLF\r\r\nno end":                               "Subject: a\r\n" + added + "\r\nLF\r\nCR\r\nCRCRLF\r\n\r\nno end\r\n",
		"\ufeffSubject: a\r\nIdempotency-KEY: k\r\n\r\nx":                        "Subject: a\r\n" + added + "\r\nx\r\n",
		"From app@example.com Sat Jan  2 10:00:00 2027\nSubject: a\n\nFrom me\n": "Subject: a\r\n" + added + "\r\nFrom me\r\n",
		"Subject: only a header":                                                 "Subject: only a header\r\n" + added + "\r\n",
		"Subject: a\r\nno blank line\r\n":                                        "Subject: a\r\n" + added + "\r\nno blank line\r\n",
		"Bcc: bo@example.org\r\n\r\nBcc: is text here\r\n":                       added + "\r\nBcc: is text here\r\n",
	} {
		if got, err := mailed([]byte(raw)); string(got) != want || err != nil {
			t.Errorf("%q became\n%q, %v; want\n%q", raw, got, err, want)
		}
	}
}

func TestBinaryDataIsNotDamaged(t *testing.T) {
	for contentType, refused := range map[string]bool{"image/png": true, "text/plain": false} {
		_, err := mailed([]byte("Content-Type: " + contentType + "\r\nContent-Transfer-Encoding: binary\r\n\r\n\x89PNG\r\n\x1a\n"))
		if (err != nil) != refused {
			t.Errorf("%s: %v", contentType, err)
		}
	}
}

func TestFileKeepsAllElse(t *testing.T) {
	got, err := File([]byte("\ufeffBcc: a@b\nSubject:  a\nResent-Bcc: a@b,\n c@d\nTo: e@f\n\nBcc: text\r"))
	if want := "\ufeffSubject:  a\nTo: e@f\n\nBcc: text\r"; string(got) != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestBccNeverLeaves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		oneOf := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
		end := func() string { return oneOf("\r\n", "\n", "\r\r\n") }
		fields := []string{"From: app@example.com" + end(), "Subject: a" + oneOf("\r", "\r\n"), "X-Note: b" + end()}
		for range rapid.IntRange(1, 3).Draw(t, "blind fields") {
			fields = append(fields, oneOf("Bcc", "bcc", "BCC", "bCc", "Resent-Bcc", "RESENT-BCC")+oneOf("", " ", "\t ")+":"+
				oneOf("", " ", end()+" ", end()+" "+end()+"\t")+
				oneOf("hidden@example.org", "team: hidden@example.org;", "=?utf-8?q?hidden?= <hidden@example.org>", "hidden")+
				oneOf("", ","+end()+"\thidden2@example.org")+end())
		}
		raw := []byte(oneOf("", "\ufeff", "\n", "From app Sat Jan  2 10:00:00 2027\n") + strings.Join(rapid.Permutation(fields).Draw(t, "order"), "") + "X-Last: c\r\n\r\nHello\r\n")

		message, err := Parsed(raw)
		if err != nil {
			t.Fatal(err)
		}
		file, _ := File(raw)
		wire, _ := mailed(raw)
		for _, out := range [][]byte{message.AppendJSON(nil), file, wire} {
			if bytes.Contains(out, []byte("hidden")) || !bytes.Contains(out, []byte("X-Note")) || !bytes.Contains(out, []byte("Hello")) {
				t.Fatalf("%q left as %q", raw, out)
			}
		}
	})
}

func FuzzOutgoing(f *testing.F) {
	f.Add([]byte("To: a@b\rBcc : c@d,\nd@e\nSubject: x\r\n\r\n.\n.\r"))
	f.Add([]byte("Subject: a\r\nBcc: c@d\r\nbroken\r\nTo: a@b\r\n\r\nBcc: x\r\n"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		wire, err := mailed(raw)
		if err != nil {
			return
		}
		if hasBareEnds(wire) || !bytes.HasSuffix(wire, []byte(crlf)) {
			t.Errorf("line ends of %q", wire)
		}
		file, _ := File(raw)
		for _, out := range [][]byte{wire, file} {
			layout, err := eml.Split(out)
			if err != nil {
				continue // the Bcc may have been its only field
			}
			for _, field := range layout.Fields {
				if isBlind(field.Name) {
					t.Errorf("%q left as %q", raw, out)
				}
			}
		}
	})
}
