package search

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/postern-relay/postern/internal/mail"
)

// A page is a version byte and then entries, in order of their words:
//
//	length  a varint
//	word
//	length  a varint
//	ticks   varints, rising: the first, then each as the step from the one before
const (
	pageVersion = 1

	// pageBytes is where a page ends, unless a single entry is longer.
	pageBytes = 3500
)

// ErrUnreadable reports a page that is damaged, or of a later version.
var ErrUnreadable = errors.New("a page of the search index is damaged, or was written by a newer postern")

// A Segment is the words of some messages. The zero value is empty.
type Segment struct{ entries map[string]*entry }

type entry struct {
	last  mail.Tick
	ticks []byte
}

// Add adds a message's text. Ticks must not fall from one call to the next.
func (s *Segment) Add(tick mail.Tick, text string) {
	if s.entries == nil {
		s.entries = map[string]*entry{}
	}
	for word := range words(text) {
		e := s.entries[word]
		if e == nil {
			e = &entry{}
			s.entries[word] = e
		} else if e.last == tick {
			continue
		}
		e.last, e.ticks = tick, binary.AppendUvarint(e.ticks, uint64(tick-e.last))
	}
}

// A Page holds the words that follow the previous page's last.
type Page struct{ LastWord, Data []byte }

// Pages returns the segment as it is stored.
func (s *Segment) Pages() []Page {
	var pages []Page
	for _, word := range slices.Sorted(maps.Keys(s.entries)) {
		ticks := s.entries[word].ticks
		if len(pages) == 0 || len(pages[len(pages)-1].Data)+len(word)+len(ticks) > pageBytes {
			pages = append(pages, Page{Data: append(make([]byte, 0, pageBytes), pageVersion)})
		}
		page := &pages[len(pages)-1]
		page.LastWord = append(page.LastWord[:0], word...)
		page.Data = append(binary.AppendUvarint(page.Data, uint64(len(word))), word...)
		page.Data = append(binary.AppendUvarint(page.Data, uint64(len(ticks))), ticks...)
	}
	return pages
}

// Span returns the bounds of the words that start with prefix. They are in the
// pages whose last words run from low to the first one at or past high.
func Span(prefix string) (low, high []byte) {
	return []byte(prefix), []byte(prefix + "\xff") // no UTF-8 has that byte
}

// AppendTicks appends the ticks of each word in a page that starts with prefix.
func AppendTicks(dst []mail.Tick, page []byte, prefix string) ([]mail.Tick, error) {
	page, ok := bytes.CutPrefix(page, []byte{pageVersion})
	for ok && len(page) > 0 {
		var word, ticks []byte
		if word, page, ok = cutField(page); ok {
			ticks, page, ok = cutField(page)
		}
		if len(word) < len(prefix) || string(word[:len(prefix)]) != prefix {
			continue
		}
		for tick := mail.Tick(0); ok && len(ticks) > 0; {
			step, n := binary.Uvarint(ticks)
			if ok = n > 0; ok {
				tick += mail.Tick(step)
				dst, ticks = append(dst, tick), ticks[n:]
			}
		}
	}
	if !ok {
		return nil, ErrUnreadable
	}
	return dst, nil
}

// cutField splits off the bytes that a varint counts.
func cutField(data []byte) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n : n+int(length)], data[n+int(length):], true
}
