package eml_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postern-relay/postern/eml"
)

func FuzzParse(f *testing.F) {
	for _, raw := range cases(f) {
		f.Add(raw)
	}
	for _, e := range expensiveMessages() {
		if raw := e.build(4<<10 + 100); len(raw) < 5<<10 {
			f.Add([]byte(raw))
		}
	}
	f.Fuzz(checkInvariants)
}

// FuzzField aims at the readers of addresses, dates, words and parameters.
func FuzzField(f *testing.F) {
	f.Add(`G: "a\"b" (c) <@d,@e:f@[g]>;, =?gbk?b?1g==?= =?gbk?q?=D0?= h@i`)
	f.Add(`Wed, 12 Nov 03 4:20:05.1 PM Eastern Standard Time -0500`)
	f.Add(`a/b; name*0*=utf-7'x'%41; name*1="b"; filename=c d; charset=iso-2022-kr`)
	f.Fuzz(func(t *testing.T, value string) {
		var raw string
		for _, name := range []string{"To", "Subject", "Date", "References", "Content-Type", "Content-Disposition", "Content-ID"} {
			raw += name + ": " + value + "\r\n"
		}
		checkInvariants(t, []byte(raw+"\r\n"+value))
	})
}

// FuzzBase64 holds the vector decoder and the byte loop to the same result.
func FuzzBase64(f *testing.F) {
	f.Add([]byte("any content"), uint8(76), "\r\n", uint16(0))
	f.Add([]byte{0xfb, 0xff}, uint8(61), " \n", uint16(9000))
	f.Fuzz(func(t *testing.T, unit []byte, width uint8, gap string, junkAt uint16) {
		if len(unit) == 0 || width == 0 || len(gap) > 4 || strings.Trim(gap, " \t\r\n") != "" {
			return
		}
		want := bytes.Repeat(unit, 20_000/len(unit)+1)
		encoded := base64.StdEncoding.EncodeToString(want)
		if at := int(junkAt); at > 0 && at < len(want) {
			encoded = encoded[:at] + string("!\x00\x80\xff:@`{"[at%8]) + encoded[at:]
		}
		raw := bytes.NewBufferString("Content-Transfer-Encoding: base64\r\nContent-Type: a/b\r\n\r\n")
		for ; len(encoded) > int(width); encoded = encoded[width:] {
			raw.WriteString(encoded[:width] + gap)
		}
		if got := parse(t, raw.String()+encoded).Attachments[0].Bytes(); !bytes.Equal(got, want) {
			t.Errorf("got %d other bytes, want %d", len(got), len(want))
		}
	})
}

// checkInvariants holds any input to the promises that do not depend on its meaning.
func checkInvariants(t *testing.T, raw []byte) {
	before := bytes.Clone(raw)
	tight := eml.Limits{HeaderBlockBytes: 300, HeaderCount: 9, HeaderBytes: 120, MIMEParts: 4, MIMEDepth: 2, Attachments: 1, DecodedBytes: 200}
	for _, limits := range []eml.Limits{tight, {}} {
		m, err := limits.Parse(raw)
		summary, scanErr := limits.Scan(raw)
		if !reflect.DeepEqual(err, scanErr) || err == nil && !reflect.DeepEqual(&m.Summary, summary) {
			t.Fatalf("Parse and Scan differ: %v, %v, %v", err, scanErr, summary)
		}
	}
	if m, err := eml.Parse(raw); err == nil {
		checkSizes(t, m)
		checkJSON(t, m)
		checkLayout(t, raw)
	}
	if !bytes.Equal(raw, before) {
		t.Error("the input changed")
	}
}

func checkSizes(t *testing.T, m *eml.Message) {
	decoded := len(m.Text) + len(m.HTML)
	for _, a := range m.Attachments {
		if decoded += a.Size; len(a.Bytes()) != a.Size {
			t.Errorf("an attachment of size %d has %d bytes", a.Size, len(a.Bytes()))
		}
	}
	for _, u := range m.Usage {
		if u.Used > u.Maximum || u.Limit == eml.DecodedBytes && u.Used != decoded {
			t.Errorf("usage %v with %d decoded bytes", u, decoded)
		}
	}
	for _, p := range m.Parts {
		if p.Start > p.Body || p.Body > p.End {
			t.Errorf("part %+v is out of order", p)
		}
	}
}

// checkJSON compares the encoder with the one that the struct tags describe.
func checkJSON(t *testing.T, m *eml.Message) {
	text := m.AppendJSON(nil)
	if !utf8.Valid(text) {
		t.Fatalf("not UTF-8: %q", text)
	}
	for i := range m.Attachments {
		m.Attachments[i].SHA256 = m.Attachments[i].Sum()
	}
	reference, err := json.Marshal((*plainMessage)(m))
	if err != nil {
		t.Fatal(err)
	}
	var got, want any
	unmarshal(t, text, &got)
	unmarshal(t, reference, &want)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("-encoding/json +AppendJSON:\n%s", cmp.Diff(want, got))
	}
}

// checkLayout proves that a rewritten header has the same fields, on lines that
// any reader ends in the same places.
func checkLayout(t *testing.T, raw []byte) {
	layout, err := eml.Split(raw)
	if err != nil {
		t.Fatal(err)
	}
	header := layout.AppendHeader(nil)
	if bytes.ContainsAny(bytes.ReplaceAll(header, []byte("\r\n"), nil), "\r\n") {
		t.Fatalf("a bare line end in %q", header)
	}
	again, err := eml.Split(header)
	if err != nil {
		return // the longer line ends may pass a limit
	}
	if diff := cmp.Diff(layout.Fields, again.Fields, cmpopts.IgnoreFields(eml.Field{}, "Start", "End")); diff != "" {
		t.Errorf("-first +rewritten:\n%s", diff)
	}
}
