package config

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"
)

const maxFileSize = 16 << 20

// readText returns a small UTF-8 file without its byte order mark, if any.
func readText(name string) (string, error) {
	f, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return "", err
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	switch {
	case len(data) > maxFileSize:
		return "", fmt.Errorf("%s is larger than %d MiB; is it the right file?", name, maxFileSize>>20)
	case strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"), strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s is UTF-16 or not text at all; save it as UTF-8", name)
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			return "", fmt.Errorf("%s:%d: this line is in another encoding than UTF-8; save the file as UTF-8", name, number)
		}
	}
	return text, nil
}
