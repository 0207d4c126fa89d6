package inbox

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxName is the longest name, in bytes, on the usual file systems.
const maxName = 255

// safeName returns name as one harmless element of a path. It leaves alone
// what only some systems refuse: see [portableName].
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		// Bidirectional controls can make "fdp.exe" read as a PDF.
		if r == '/' || r == '\\' || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(name, "_"))
	switch {
	case name == "" || name == "." || name == "..":
		return "unnamed"
	case strings.HasPrefix(name, ".._"):
		name = "__" + name[2:]
	case strings.HasPrefix(strings.ToLower(name), stagingPrefix):
		name = "_" + name
	}
	return numbered(name, 1)
}

// portableName is [safeName] for Windows and for the FAT family.
func portableName(name string) string {
	name = strings.Map(func(r rune) rune {
		if strings.ContainsRune(`<>:"|?*`, r) {
			return '_'
		}
		return r
	}, safeName(name))
	if isDevice(name) {
		name = numbered("_"+name, 1)
	}
	kept := strings.TrimRight(name, ". ")
	return kept + strings.Repeat("_", len(name)-len(kept))
}

// isDevice reports whether Windows would open a device under name.
func isDevice(name string) bool {
	stem, _, _ := strings.Cut(strings.ToUpper(name), ".")
	stem = strings.TrimRight(stem, " ")
	if strings.HasPrefix(stem, "COM") || strings.HasPrefix(stem, "LPT") {
		return utf8.RuneCountInString(stem) == 4 && strings.ContainsAny(stem[3:], "0123456789¹²³")
	}
	return slices.Contains([]string{"CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"}, stem)
}

// numbered returns the nth choice for name: "a.txt", "a (2).txt" and so on,
// shortened to fit.
func numbered(name string, n int) string {
	const maxExtension = 16
	tail := path.Ext(name)
	if len(tail) > maxExtension || tail == name {
		tail = ""
	}
	stem := strings.TrimSuffix(name, tail)
	if base, ok := strings.CutSuffix(stem, ".tar"); ok && base != "" {
		stem, tail = base, ".tar"+tail
	}
	if n > 1 {
		tail = fmt.Sprintf(" (%d)%s", n, tail)
	}
	if room := maxName - len(tail); len(stem) > room {
		stem = strings.ToValidUTF8(stem[:room], "")
	}
	return stem + tail
}
