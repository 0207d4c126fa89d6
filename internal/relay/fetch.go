package relay

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/postern-relay/postern/internal/bytepool"
	"github.com/postern-relay/postern/internal/wire"
)

// maxCopyBuffer is the most of an answer that is written at once.
const maxCopyBuffer = 128 << 10

func (q *request) fetch() error {
	if err := q.spend(readBucket, q.app.Reads); err != nil {
		return q.ifAuthorized(err)
	}
	after, limit, ok := parseFetchQuery(q.http.URL.RawQuery)
	if !ok {
		return q.ifAuthorized(errBadRequest)
	}
	page, lease, err := q.loadPage(after, limit)
	defer lease.release()
	if err != nil {
		return err
	}

	length := page.wireSize()
	header := q.w.Header()
	header["Content-Type"] = binaryType
	header.Set("Content-Length", strconv.Itoa(length))
	header.Set(wire.HeaderMore, "0")
	if page.More {
		header.Set(wire.HeaderMore, "1")
	}
	q.setLast(page.Last)
	_ = q.answer(http.StatusOK)

	out := pageWriter{request: q, lease: lease, buffer: bytepool.Get(min(length, maxCopyBuffer))[:0]}
	defer bytepool.Put(out.buffer)
	if err := out.writePage(page.Envelopes); err != nil {
		return errBrokenOff
	}
	q.metrics.countBytes(q.app, "out", length-wire.PrefixSize*(1+len(page.Envelopes)))
	return nil
}

// loadPage returns a page and the memory to send it with. Nothing is held while
// it waits for that: it lets the page go, and reads it again afterwards.
func (q *request) loadPage(after uint64, limit int) (Page, *lease, error) {
	var held *lease
	for reserved := 0; ; {
		page, err := q.store.Fetch(q.http.Context(), q.access, q.direction, after, limit)
		need := page.memory()
		if err != nil || need <= reserved {
			return page, held, err
		}
		held.release()
		if held = q.memory.request(q.client, need, func() { q.allowWriting(0) }); held.ready() {
			return page, held, nil
		}
		reserved, limit = need, len(page.Envelopes)
		if err := held.wait(q.http.Context()); err != nil {
			return Page{}, held, err
		}
	}
}

func (p *Page) wireSize() int {
	size := wire.PrefixSize
	for _, e := range p.Envelopes {
		size += wire.PrefixSize + e.Size
	}
	return size
}

// memory returns the most that sending p holds at once.
func (p *Page) memory() int {
	loaded, opened := 0, 0
	for _, e := range p.Envelopes {
		loaded += len(e.Data)
		if e.Open != nil && !e.Streamed {
			opened = max(opened, e.Size)
		}
	}
	return loaded + opened + min(p.wireSize(), maxCopyBuffer)
}

func parseFetchQuery(raw string) (after uint64, limit int, ok bool) {
	if text, given := parameter(raw, "after"); given && text != "0" {
		if after, ok = wire.ParseSequence(text); !ok {
			return 0, 0, false
		}
	}
	text, given := parameter(raw, "limit")
	if !given {
		return after, wire.MaxFetch, true
	}
	// On too many digits ParseUint gives its maximum, which is capped like any other.
	asked, _ := strconv.ParseUint(text, 10, 64)
	return after, int(min(asked, wire.MaxFetch)), asked > 0 && strings.Trim(text, "0123456789") == ""
}
