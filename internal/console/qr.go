package console

import (
	"fmt"
	"strings"

	"rsc.io/qr"
)

// A qrCode is an SVG path in a square, one unit to a module.
type qrCode struct {
	Size int
	Path string
}

func newQRCode(text string) (qrCode, error) {
	const margin = 4 // the quiet zone that scanners look for
	code, err := qr.Encode(text, qr.L)
	if err != nil {
		return qrCode{}, err
	}
	var path strings.Builder
	for y := range code.Size {
		for x := range code.Size {
			if code.Black(x, y) {
				fmt.Fprintf(&path, "M%d %dh1v1h-1z", x+margin, y+margin)
			}
		}
	}
	return qrCode{code.Size + 2*margin, path.String()}, nil
}
