package cli

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readLines(t *testing.T, r io.Reader) (got []string, err error) {
	err = batchLines(readAhead(t.Context(), r), func(lines [][]byte) error {
		for _, line := range lines {
			got = append(got, string(line))
		}
		return nil
	})
	return got, err
}

func FuzzBatchLines(f *testing.F) {
	for _, seed := range []string{"", "\n", "a\r\n\r\nb", "a\rb\r", strings.Repeat("\n", maxBatchLines+1)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want []string
		scanner := bufio.NewScanner(strings.NewReader(text))
		for scanner.Buffer(nil, maxLineBytes); scanner.Scan(); {
			want = append(want, scanner.Text())
		}
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got, err := readLines(t, r); err != nil || !slices.Equal(got, want) {
				t.Errorf("got %q, %v, want %q", got, err, want)
			}
		}
	})
}

func TestLineCutShortByAFailureIsNotSent(t *testing.T) {
	got, err := readLines(t, io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(io.ErrClosedPipe)))
	if !errors.Is(err, io.ErrClosedPipe) || !slices.Equal(got, []string{"whole"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLongestLine(t *testing.T) {
	longest := strings.Repeat("x", maxLineBytes)
	got, err := readLines(t, strings.NewReader(longest+"\n"+longest+"x\n"))
	if err == nil || !slices.Equal(got, []string{longest}) {
		t.Errorf("got %d lines, %v", len(got), err)
	}
}
