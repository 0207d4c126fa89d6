package relayclient

import (
	"context"
	"fmt"
	"net/http"

	"github.com/postern-relay/postern/internal/wire"
)

// Peek returns the lowest sequence above after that waits in dir, and the
// highest ever stored there; either is 0 if there is none. It reads no more of
// a large envelope than its start.
func (m *Mailbox) Peek(ctx context.Context, dir wire.Direction, after uint64) (first, last uint64, err error) {
	path := fmt.Sprintf("/%s?after=%d&limit=1", dir, after)
	a, err := m.open(ctx, request{method: http.MethodGet, path: path}, http.StatusOK)
	if err != nil {
		return 0, 0, err
	}
	defer a.discard()
	if last, err = parseLast(a.header); err != nil {
		return 0, 0, err
	}
	first, err = wire.ReadFirstSequence(a)
	return first, last, err
}
