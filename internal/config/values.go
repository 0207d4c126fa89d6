package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A reader converts a TOML value, or says what it should have been. It never
// repeats the value, which may be a secret in the wrong place.
type reader[T any] func(value any) (T, error)

const (
	mib = 1 << 20
	gib = 1 << 30

	unbounded = math.MaxInt64
)

func as[T any](value any, want string) (T, error) {
	typed, ok := value.(T)
	if !ok {
		return typed, errors.New("must be " + want)
	}
	return typed, nil
}

func aTable(value any) (map[string]any, error) { return as[map[string]any](value, "a table") }

func aBool(value any) (bool, error) { return as[bool](value, "true or false, without quotes") }

func aString(value any) (string, error) {
	s, err := as[string](value, "text in quotes")
	if err == nil && s == "" {
		err = errors.New("is empty; give it a value or remove it")
	}
	return s, err
}

// listOf gives an empty list as empty, not as nil, which stands for an absent one.
func listOf[T any](read reader[T]) reader[[]T] {
	return func(value any) ([]T, error) {
		values, err := as[[]any](value, "a list in square brackets")
		list := make([]T, len(values))
		for i, value := range values {
			if list[i], err = read(value); err != nil {
				return nil, fmt.Errorf("entry %d %w", i+1, err)
			}
		}
		return list, err
	}
}

// someOf is [listOf] where an empty list would be a trap.
func someOf[T any](read reader[T]) reader[[]T] {
	return func(value any) ([]T, error) {
		list, err := listOf(read)(value)
		if err == nil && len(list) == 0 {
			err = errors.New("is empty; give it an entry or remove it")
		}
		return list, err
	}
}

// textThat reads text that passes a test, described by want.
func textThat(passes func(string) bool, want string) reader[string] {
	return func(value any) (string, error) {
		if s, ok := value.(string); ok && passes(s) {
			return s, nil
		}
		return "", errors.New("must be " + want)
	}
}

func matching(pattern *regexp.Regexp, want string) reader[string] {
	return textThat(pattern.MatchString, want)
}

func oneOf(choices ...string) reader[string] {
	return func(value any) (string, error) {
		s, _ := value.(string)
		if s = strings.ToLower(s); !slices.Contains(choices, s) {
			return "", fmt.Errorf(`must be one of "%s"`, strings.Join(choices, `", "`))
		}
		return s, nil
	}
}

func within[T ~int64](n, least, most T, show func(T) string) (T, error) {
	switch {
	case n < least:
		return 0, errors.New("must be at least " + show(least))
	case n > most:
		return 0, errors.New("must be at most " + show(most))
	}
	return n, nil
}

func aCount[T int | int64](least, most T) reader[T] {
	return func(value any) (T, error) {
		n, err := as[int64](value, "a whole number, without quotes")
		if err == nil {
			n, err = within(n, int64(least), int64(most), func(n int64) string { return strconv.FormatInt(n, 10) })
		}
		return T(n), err
	}
}

func aRate(value any) (float64, error) {
	if n, ok := value.(int64); ok {
		value = float64(n)
	}
	if rate, ok := value.(float64); ok && rate >= 0 && rate <= math.MaxInt32 {
		return rate, nil
	}
	return 0, errors.New("must be a number of messages a second, like 10 or 0.5, without quotes")
}

func aSize(least, most int64) reader[int64] {
	return func(value any) (int64, error) {
		// The parser drops commas, and would read a decimal comma's "1,5GiB" as 15 GiB.
		text := fmt.Sprint(value)
		n, err := humanize.ParseBytes(text)
		if err != nil || n > unbounded || strings.Contains(text, ",") {
			return 0, errors.New(`must be a size, like "64KiB", "1.5GiB" or a number of bytes`)
		}
		return within(int64(n), least, most, func(n int64) string { return humanize.IBytes(uint64(n)) })
	}
}

func aDuration(least, most time.Duration) reader[time.Duration] {
	return func(value any) (time.Duration, error) {
		d, err := time.ParseDuration(fmt.Sprint(value))
		if err != nil {
			return 0, errors.New(`must be a duration, like "45s", "5m" or "720h" (hours are the largest unit)`)
		}
		return within(d, least, most, func(d time.Duration) string { return fmt.Sprintf("%gs", d.Seconds()) })
	}
}

func anAddress(value any) (string, error) {
	return textThat(func(s string) bool {
		_, port, splitErr := net.SplitHostPort(s)
		_, portErr := strconv.ParseUint(port, 10, 16)
		return splitErr == nil && portErr == nil && !strings.ContainsAny(s, "/ ")
	}, `a host and a port, like "127.0.0.1:8080" or "[::1]:8080"`)(value)
}

func aURL(value any) (string, error) {
	return textThat(func(s string) bool {
		u, err := url.Parse(s)
		return err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
	}, "a URL that starts with https:// or http://")(value)
}
