package relayclient

import (
	"context"
	"fmt"
	"iter"
	"net/http"

	"github.com/postern-relay/postern/internal/wire"
)

// A Page is the answer to a fetch, still arriving. It must be closed.
type Page struct {
	// Last is the highest sequence ever stored in the direction, or 0.
	Last uint64
	// More reports that envelopes wait after this page.
	More bool

	answer answer
}

// Fetch asks for up to limit envelopes of dir whose sequences are above after.
func (m *Mailbox) Fetch(ctx context.Context, dir wire.Direction, after uint64, limit int) (*Page, error) {
	path := fmt.Sprintf("/%s?after=%d&limit=%d", dir, after, limit)
	a, err := m.open(ctx, request{method: http.MethodGet, path: path}, http.StatusOK)
	if err != nil {
		return nil, err
	}
	last, err := parseLast(a.header)
	if err != nil {
		a.close()
		return nil, err
	}
	return &Page{Last: last, More: a.header.Get(wire.HeaderMore) == "1", answer: a}, nil
}

// Envelopes yields the page's envelopes, oldest first, as they arrive. Each is
// the caller's to change until the next, which may be any time later.
func (p *Page) Envelopes() iter.Seq2[[]byte, error] { return wire.ReadBody(p.answer) }

// Close drops whatever has not been read.
func (p *Page) Close() { p.answer.close() }
