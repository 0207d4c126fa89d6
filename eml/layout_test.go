package eml_test

import (
	"testing"

	"github.com/postern-relay/postern/eml"
)

func TestRewritingAHeader(t *testing.T) {
	for raw, want := range map[string]string{
		"To:a,\r\n\tb \r\nX:\r\n\r\nBcc: body":              "To:a,\r\n\tb \r\nX:\r\n|Bcc: body",
		"\ufeff\nFrom a Sat\nTo: a\nBCC: b,\n c\nX: 1\n\nx": "To: a\r\nX: 1\r\n|x",
		"To: a\rBcc: b\r\n\r\nx":                            "To: a\r\n|x",
		"To : a\r\nstray\r\n \r\nbcc\t: b\r\n\r\nx":         "To: a\r\n stray\r\n|x",
		"To: a\r\nno blank line":                            "To: a\r\n|no blank line",
		"To: a":                                             "To: a\r\n|",
	} {
		layout, err := eml.Split([]byte(raw))
		if err != nil {
			t.Fatal(err)
		}
		same(t, raw, string(layout.AppendHeader(nil, "Bcc"))+"|"+raw[layout.Body:], want)
	}
}

func TestLayoutGet(t *testing.T) {
	layout, err := eml.Split([]byte("SUBJECT: =?utf-8?q?a?=\r\n b \r\nSubject: c\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	value, found := layout.Get("subject")
	_, dated := layout.Get("Date")
	same(t, "Get", []any{value, found, dated}, []any{"=?utf-8?q?a?= b", true, false})
}
