package link

import (
	"bytes"
	"context"
	"errors"

	"github.com/postern-relay/postern/internal/seal"
	"github.com/postern-relay/postern/internal/wire"
)

// takeRaw delivers an authentic envelope of a raw link, unless it is a replay.
func (p *pageRun) takeRaw(ctx context.Context, sequence uint64, envelope, plaintext []byte) error {
	nonce := seal.NonceOf(envelope)
	if p.ledger.HasEnvelope(sequence, nonce) {
		return nil
	}
	m := newMessage(p.ledger.NextID(sequence), plaintext)
	return p.deliver(ctx, m, func() error { return p.ledger.AcceptEnvelope(sequence, nonce) })
}

func newMessage(id uint64, content []byte) *Message {
	return &Message{ID: id, Size: int64(len(content)), Body: bytes.NewReader(content)}
}

// holdPlace is for a relay that has forgotten how far the sender had got. A
// stock sender starts from the relay's last sequence, so a placeholder at the
// mark has it go on above the mark. It reports whether to fetch again.
func (p *pageRun) holdPlace(ctx context.Context) (stored bool, err error) {
	h := wire.Header{Direction: p.in, Sequence: p.ledger.Sequence}
	placeholder := append(h.Append(nil), make([]byte, wire.NonceSize+wire.TagSize)...)
	err = relayError(p.messages.Put(ctx, placeholder, ""))
	if _, passed := conflict(err); passed || errors.Is(err, ErrMailboxFull) {
		return false, nil
	}
	return err == nil, err
}

func isPlaceholder(envelope []byte) bool {
	return len(envelope) == wire.Overhead && seal.NonceOf(envelope) == seal.Nonce{}
}
