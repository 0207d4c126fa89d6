package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/postern-relay/postern/internal/printable"
)

// formats are the functions that templates may call.
func formats() template.FuncMap {
	return template.FuncMap{
		"line":       printable.Line, // so that text cannot reorder or hide what is around it
		"brief":      brief,
		"capitalize": capitalize,
		"sentence":   func(s string) string { return capitalize(strings.TrimSuffix(s, ".")) + "." },
		"size":       func(n int) string { return bytesText(int64(n)) },
		"bytes":      bytesText,
		"count":      humanize.Comma,
		"plural":     func(n int, noun string) string { return english.Plural(n, noun, "") },
		"relative":   relative,
		"split":      strings.Split,
		"iso":        func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"utc":        utc,
	}
}

func bytesText(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func utc(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

// brief returns as much of a line as a heading or a row can use.
func brief(s string) string {
	const most = 300
	if short := fmt.Sprintf("%.*s", most, s); len(short) < len(s) {
		s = short + "…"
	}
	return printable.Line(s)
}

func capitalize(text any) string {
	s := fmt.Sprint(text)
	first, size := utf8.DecodeRuneInString(s)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + s[size:]
}

func relative(t time.Time) string {
	if since := time.Since(t); -time.Second < since && since < 10*time.Second {
		return "just now"
	}
	return humanize.Time(t)
}

// An excerpt is the start of a text that may be too long for a page.
type excerpt struct {
	Text string
	Rest int // bytes left out
}

func excerptOf[Text string | []byte](text Text, most int) excerpt {
	end := min(most, len(text))
	for back := 1; back < utf8.UTFMax && end < len(text) && !utf8.RuneStart(text[end]); back++ {
		end--
	}
	return excerpt{printable.Text(string(text[:end])), len(text) - end}
}
