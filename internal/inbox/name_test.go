package inbox

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestNames(t *testing.T) {
	long := strings.Repeat("n", 300)
	for _, c := range []struct{ sent, safe, portable string }{
		{"report.pdf", "report.pdf", "report.pdf"},
		{"../x", "___x", "___x"},
		{"/etc/x", "_etc_x", "_etc_x"},
		{`a\b`, "a_b", "a_b"},
		{"", "unnamed", "unnamed"},
		{"10:30?.txt", "10:30?.txt", "10_30_.txt"},
		{"CON", "CON", "_CON"},
		{"lpt¹ .tar.gz", "lpt¹ .tar.gz", "_lpt¹ .tar.gz"},
		{"console", "console", "console"},
		{"end. ", "end. ", "end__"},
		{long + ".txt", long[:251] + ".txt", long[:251] + ".txt"},
	} {
		if safe, portable := safeName(c.sent), portableName(c.sent); safe != c.safe || portable != c.portable {
			t.Errorf("%q gives %q and %q, want %q and %q", c.sent, safe, portable, c.safe, c.portable)
		}
	}
}

func FuzzName(f *testing.F) {
	for _, name := range hostileNames() {
		f.Add(name, uint16(2))
	}
	f.Fuzz(func(t *testing.T, sent string, n uint16) {
		for _, base := range []string{safeName(sent), portableName(sent)} {
			name := numbered(base, int(n)+1)
			if name == "" || name == "." || name == ".." || len(name) > maxName || !utf8.ValidString(name) ||
				strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl) {
				t.Errorf("%q gives %q", sent, name)
			}
		}
		if name := portableName(sent); isDevice(name) || !filepath.IsLocal(name) {
			t.Errorf("%q gives %q", sent, name)
		}
	})
}
