package cli

import (
	"strings"

	"rsc.io/qr"
)

// drawQR returns text as a QR code for a terminal, two modules to a character.
// It sets its own colours, as many scanners cannot read light on dark.
func drawQR(text string) (string, error) {
	const (
		margin       = 4 // the quiet zone that scanners look for
		blackOnWhite = "\x1b[30;107m"
		reset        = "\x1b[0m"
	)
	code, err := qr.Encode(text, qr.L)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for y := -margin; y < code.Size+margin; y += 2 {
		out.WriteString(blackOnWhite)
		for x := -margin; x < code.Size+margin; x++ {
			switch upper, lower := code.Black(x, y), code.Black(x, y+1); {
			case upper && lower:
				out.WriteRune('█')
			case upper:
				out.WriteRune('▀')
			case lower:
				out.WriteRune('▄')
			default:
				out.WriteRune(' ')
			}
		}
		out.WriteString(reset + "\n")
	}
	return out.String(), nil
}
