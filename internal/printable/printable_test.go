package printable_test

import (
	"testing"

	"github.com/postern-relay/postern/internal/printable"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ in, line, text string }{
		{"Grüße, 世界 👩\u200d💻", "Grüße, 世界 👩\u200d💻", "Grüße, 世界 👩\u200d💻"},
		{"\x1b[2J\a", `\x1b[2J\a`, `\x1b[2J\a`},
		{"a\r\nb\tc\rd", `a\r\nb\tc\rd`, "a\nb\tc\\rd"},
		{"\u009b31m\x9b\xff", `\u009b31m\x9b\xff`, `\u009b31m\x9b\xff`},
		{"report\u202efdp.exe", `report\u202efdp.exe`, `report\u202efdp.exe`},
	} {
		if got := printable.Line(c.in); got != c.line {
			t.Errorf("Line(%q) = %q, want %q", c.in, got, c.line)
		}
		if got := printable.Text(c.in); got != c.text {
			t.Errorf("Text(%q) = %q, want %q", c.in, got, c.text)
		}
	}
}

func TestJSON(t *testing.T) {
	const want = `{"é":"\u007f\u009b2J\u202e\n"}`
	if got := printable.JSON([]byte("{\"é\":\"\x7f\u009b2J\u202e\\n\"}")); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
