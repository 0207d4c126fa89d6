package relayclient

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"

	"github.com/postern-relay/postern/internal/wire"
)

// A Mailbox makes requests about one mailbox. It is safe for concurrent use.
type Mailbox struct {
	client        *http.Client
	url           string
	authorization string
	tokenDigest   [sha256.Size]byte
}

// NewMailbox returns the mailbox id of app, reached through client.
// A nil client stands for one with the default transport.
func NewMailbox(client *http.Client, app App, id wire.MailboxID, token []byte) *Mailbox {
	var own http.Client
	if client != nil {
		own = *client
	}
	own.Jar = nil
	own.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Mailbox{
		client:        &own,
		url:           app.String() + "/mailbox/" + id.String(),
		authorization: "Bearer " + base64.RawURLEncoding.EncodeToString(token),
		tokenDigest:   sha256.Sum256(token),
	}
}

// Claim creates the mailbox, or restarts its idle timer if it exists.
func (m *Mailbox) Claim(ctx context.Context) (created bool, err error) {
	answer, err := m.call(ctx, request{
		method: http.MethodPut,
		body:   fmt.Appendf(nil, `{"tokenDigest":"%x"}`, m.tokenDigest),
		header: http.Header{"Content-Type": {"application/json"}},
	}, http.StatusCreated, http.StatusNoContent)
	return answer.status == http.StatusCreated, err
}

// Erase removes the mailbox and all that it holds.
func (m *Mailbox) Erase(ctx context.Context) error {
	_, err := m.call(ctx, request{method: http.MethodDelete}, http.StatusNoContent)
	return err
}

// Put stores envelope under the direction and sequence in its header. Notify
// is "alert", "silent", or empty for no push. Put keeps no hold on envelope.
func (m *Mailbox) Put(ctx context.Context, envelope []byte, notify string) error {
	h, err := wire.ParseHeader(envelope)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	if notify != "" {
		header.Set(wire.HeaderNotify, notify)
	}
	_, err = m.call(ctx, request{
		method: http.MethodPut,
		path:   fmt.Sprintf("/%s/%d", h.Direction, h.Sequence),
		body:   envelope,
		header: header,
	}, http.StatusCreated)
	return err
}

// Head returns the highest sequence ever stored in dir, or 0.
func (m *Mailbox) Head(ctx context.Context, dir wire.Direction) (last uint64, err error) {
	answer, err := m.call(ctx, request{method: http.MethodHead, path: "/" + dir.String()}, http.StatusOK)
	if err != nil {
		return 0, err
	}
	return parseLast(answer.header)
}

// Prune removes the envelopes of dir up to and including through.
func (m *Mailbox) Prune(ctx context.Context, dir wire.Direction, through uint64) error {
	path := fmt.Sprintf("/%s?through=%d", dir, through)
	_, err := m.call(ctx, request{method: http.MethodDelete, path: path}, http.StatusNoContent)
	return err
}
