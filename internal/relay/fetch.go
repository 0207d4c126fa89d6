package relay

import (
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/postern-relay/postern/internal/bytepool"
	"github.com/postern-relay/postern/internal/wire"
)

const (
	prefixSize = 4 // of a count or a length in a wire body

	// maxCopyBuffer is the most of an answer that is written at once.
	maxCopyBuffer = 128 << 10
)

func (q *request) fetch() error {
	if err := q.spend(readBucket, q.app.Reads); err != nil {
		return q.ifAuthorized(err)
	}
	after, limit, ok := parseFetchQuery(q.http.URL.Query())
	if !ok {
		return q.ifAuthorized(errBadRequest)
	}
	page, err := q.store.Fetch(q.http.Context(), q.access, q.direction, after, limit)
	if err != nil {
		return err
	}

	length, held := prefixSize, 0
	for _, e := range page.Envelopes {
		length += prefixSize + e.Size
		if e.Open != nil && !e.Streamed {
			held = max(held, e.Size)
		}
	}
	bufferSize := min(length, maxCopyBuffer)
	lease, err := q.memory.acquire(q.http.Context(), q.client, bufferSize+held, func() { q.allowWriting(0) })
	if err != nil {
		return err
	}
	defer lease.release()

	header := q.w.Header()
	header["Content-Type"] = binaryType
	header.Set("Content-Length", strconv.Itoa(length))
	header.Set(wire.HeaderMore, "0")
	if page.More {
		header.Set(wire.HeaderMore, "1")
	}
	q.setLast(page.Last)
	_ = q.answer(http.StatusOK)

	out := pageWriter{request: q, lease: lease, buffer: bytepool.Get(bufferSize)[:0]}
	defer bytepool.Put(out.buffer)
	if err := out.writePage(page.Envelopes); err != nil {
		return errBrokenOff
	}
	q.metrics.countBytes(q.app, "out", length-prefixSize*(1+len(page.Envelopes)))
	return nil
}

func parseFetchQuery(query url.Values) (after uint64, limit int, ok bool) {
	if text := query.Get("after"); query.Has("after") && text != "0" {
		if after, ok = wire.ParseSequence(text); !ok {
			return 0, 0, false
		}
	}
	if !query.Has("limit") {
		return after, wire.MaxFetch, true
	}
	// On too many digits ParseUint gives its maximum, which is capped like any other.
	text := query.Get("limit")
	asked, _ := strconv.ParseUint(text, 10, 64)
	return after, int(min(asked, wire.MaxFetch)), asked > 0 && strings.Trim(text, "0123456789") == ""
}

// A pageWriter sends a wire body through a buffer of fixed size.
type pageWriter struct {
	*request
	lease  *lease
	buffer []byte
}

func (p *pageWriter) writePage(envelopes []Envelope) error {
	p.buffer = binary.BigEndian.AppendUint32(p.buffer, uint32(len(envelopes)))
	for _, e := range envelopes {
		if cap(p.buffer)-len(p.buffer) < prefixSize+len(e.Data) {
			if err := p.flush(); err != nil {
				return err
			}
		}
		p.buffer = append(binary.BigEndian.AppendUint32(p.buffer, uint32(e.Size)), e.Data...)
		if e.Open != nil {
			if err := p.stream(e); err != nil {
				return err
			}
		}
	}
	return p.flush()
}

func (p *pageWriter) stream(e Envelope) error {
	source, err := e.Open(p.http.Context())
	if err != nil {
		return p.unreadable(err)
	}
	defer source.Close()
	for left := e.Size; left > 0; {
		if len(p.buffer) == cap(p.buffer) {
			if err := p.flush(); err != nil {
				return err
			}
		}
		start := len(p.buffer)
		p.buffer = p.buffer[:min(start+left, cap(p.buffer))]
		n, err := io.ReadFull(source, p.buffer[start:])
		if err != nil {
			return p.unreadable(err)
		}
		left -= n
	}
	return nil
}

func (p *pageWriter) unreadable(err error) error {
	if !errors.Is(err, ErrPruned) && p.http.Context().Err() == nil {
		p.complain("cannot read an envelope", err)
	}
	return err
}

func (p *pageWriter) flush() error {
	p.allowWriting(stallTimeout)
	if !p.lease.awaitClient() {
		return errTimeout
	}
	defer p.lease.resume()
	_, err := p.w.Write(p.buffer)
	p.buffer = p.buffer[:0]
	return err
}
