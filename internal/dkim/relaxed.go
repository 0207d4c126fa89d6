package dkim

import (
	"bytes"
	"crypto/sha256"
	"strings"
)

// splitFields returns each field of a header, with its folds.
func splitFields(header []byte) (fields [][]byte) {
	start, end := 0, 0
	for line := range bytes.Lines(header) {
		if end += len(line); end == len(header) || !isBlank(header[end]) {
			fields, start = append(fields, header[start:end]), end
		}
	}
	return fields
}

func fieldName(field []byte) string {
	name, _, _ := bytes.Cut(field, []byte(":"))
	return strings.ToLower(string(name))
}

// relaxedField returns a field's canonical form (RFC 6376 §3.4.2), without a line end.
func relaxedField(field []byte) []byte {
	_, value, _ := bytes.Cut(field, []byte(":"))
	value = bytes.TrimLeft(bytes.ReplaceAll(value, []byte("\r\n"), nil), " \t")
	return appendSqueezed([]byte(fieldName(field)+":"), value)
}

// bodyHash hashes a body's canonical form (RFC 6376 §3.4.4).
func bodyHash(body []byte) []byte {
	digest := sha256.New()
	var canonical []byte
	for line := range bytes.Lines(bytes.TrimRight(body, " \t\r\n")) {
		line = bytes.TrimSuffix(line, []byte("\r\n"))
		if canonical = append(appendSqueezed(canonical, line), "\r\n"...); len(canonical) > 4<<10 {
			digest.Write(canonical)
			canonical = canonical[:0]
		}
	}
	digest.Write(canonical)
	return digest.Sum(nil)
}

// appendSqueezed appends line with each run of blanks made one space, and none at the end.
func appendSqueezed(dst, line []byte) []byte {
	if bytes.IndexByte(line, ' ') < 0 && bytes.IndexByte(line, '\t') < 0 {
		return append(dst, line...) // most of a large message is base64
	}
	gap := false
	for _, c := range line {
		if isBlank(c) {
			gap = true
			continue
		}
		if gap {
			dst = append(dst, ' ')
		}
		dst, gap = append(dst, c), false
	}
	return dst
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
