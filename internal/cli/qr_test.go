package cli

import (
	"slices"
	"strings"
	"testing"

	"rsc.io/qr"
)

func TestQRShowsEveryModuleInsideAQuietZone(t *testing.T) {
	const text, margin = "acorn-zebra-lemon-piano-tiger", 4
	picture, err := drawQR(text)
	if err != nil {
		t.Fatal(err)
	}
	code, _ := qr.Encode(text, qr.L)
	lines := strings.Fields(strings.NewReplacer("\x1b[30;107m", "", "\x1b[0m", "", " ", ".").Replace(picture))
	for y := range code.Size + 2*margin {
		for x := range code.Size + 2*margin {
			black := slices.Contains([]rune{'█', []rune("▀▄")[y%2]}, []rune(lines[y/2])[x])
			if black != code.Black(x-margin, y-margin) {
				t.Fatalf("module %d, %d is wrong in\n%s", x, y, picture)
			}
		}
	}
}
