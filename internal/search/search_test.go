package search_test

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/search"
)

// indexed reports whether the index of text finds every prefix, reading only
// the pages that Span calls for.
func indexed(t *testing.T, text string, prefixes search.Prefixes) bool {
	var segment search.Segment
	segment.Add(7, text)
	return !slices.ContainsFunc(prefixes, func(prefix string) bool {
		low, high := search.Span(prefix)
		for _, page := range segment.Pages() {
			if string(page.LastWord) < string(low) {
				continue
			}
			ticks, err := search.AppendTicks(nil, page.Data, prefix)
			if err != nil {
				t.Fatal(err)
			}
			if slices.Contains(ticks, 7) || string(page.LastWord) >= string(high) {
				return len(ticks) == 0
			}
		}
		return true
	})
}

func TestWhatMatches(t *testing.T) {
	for _, c := range []struct {
		text, query string
		want        bool
	}{
		{"Your invoice 1042", "INV", true},
		{"Your invoice 1042", "104 your", true},
		{"Your invoice 1042", "voice", false},
		{"Your invoice 1042", "invoice receipt", false},
		{"ann.lee+shop@mail.example.com", "lee", true},
		{"ann.lee+shop@mail.example.com", "ann.lee+shop@mail.example.com", true},
		{"ann@example.com", `"ann*" %`, true},
		{"Grüße aus KÖLN", "köln grüsse", true},
		{"Cafe\u0301", "café", true},
		{"ΟΔΟΣ", "οδος", true},
		{"Привет, мир", "МИР", true},
		{"ご請求書の送付", "請求", true},
		{"请查收PDF发票", "pdf 发票", true},
		{"a\u2014b", "b", true},
		{strings.Repeat("é", 100), strings.Repeat("É", 90), true},
	} {
		prefixes := search.Parse(c.query)
		if direct, byIndex := prefixes.Match(c.text), indexed(t, c.text, prefixes); direct != c.want || byIndex != c.want {
			t.Errorf("%q in %q: %t, and %t by the index", c.query, c.text, direct, byIndex)
		}
	}
}

func TestThePageFormatIsFixed(t *testing.T) {
	var segment search.Segment
	segment.Add(5, "to Bo")
	segment.Add(300, "to to")
	const want = "01" + "02626f" + "0105" + "02746f" + "0305a702"
	page := segment.Pages()[0].Data
	if got := hex.EncodeToString(page); got != want {
		t.Fatalf("the page is %s", got)
	}
	if ticks, err := search.AppendTicks(nil, page, "t"); err != nil || !slices.Equal(ticks, []mail.Tick{5, 300}) {
		t.Errorf("ticks %v, error %v", ticks, err)
	}
	for _, bad := range [][]byte{nil, page[:len(page)-1], append([]byte{2}, page[1:]...)} {
		if _, err := search.AppendTicks(nil, bad, "t"); !errors.Is(err, search.ErrUnreadable) {
			t.Errorf("%x gave %v", bad, err)
		}
	}
}

func FuzzTheIndexAgreesWithTheText(f *testing.F) {
	f.Add("Grüße an bo@example.org 請求書", "GRÜ exa 求")
	f.Add("\x01\x02to\x03\x05\xa7\x02", "t")
	f.Fuzz(func(t *testing.T, text, query string) {
		prefixes := search.Parse(query)
		if direct := prefixes.Match(text); direct != indexed(t, text, prefixes) {
			t.Errorf("the text says %t, and the index does not", direct)
		}
		if !search.Parse(text).Match(text) {
			t.Error("the text does not find itself")
		}
		if ticks, _ := search.AppendTicks(nil, []byte(text), query); len(ticks) > len(text) {
			t.Errorf("read as a page, the text has %d ticks", len(ticks))
		}
	})
}
