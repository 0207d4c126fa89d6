package link

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/postern-relay/postern/internal/frame"
	"github.com/postern-relay/postern/internal/outbox"
	"github.com/postern-relay/postern/internal/relayclient"
	"github.com/postern-relay/postern/internal/wire"
)

// maxPages is more than the largest mailbox holds. A relay that goes on beyond
// it, with nothing new, is making envelopes up.
const maxPages = 300

var errEndless = errors.New("it keeps sending envelopes that are not the link's")

// readReceipts gives the outbox the newest receipt, and obeys a goodbye.
func (s *step) readReceipts(ctx context.Context) error {
	receipt, err := s.newestReceipt(ctx)
	if receipt == nil || err != nil {
		return err
	}
	var advanced bool
	s.view, advanced, err = s.outbox.Acknowledge(ctx, *receipt)
	if err := s.survive(ctx, err); err != nil {
		return err
	}
	if s.moved = s.moved || advanced; s.view.Ended {
		_ = s.eraseMailboxes(ctx) // or they expire
		return ErrUnpaired
	}
	return nil
}

func (l *Link) newestReceipt(ctx context.Context) (newest *frame.Receipt, err error) {
	var after, best uint64
	for range maxPages {
		before := after
		page, err := l.receipts.Fetch(ctx, l.in, after, wire.MaxFetch)
		if err != nil {
			return nil, relayError(err)
		}
		err = eachEnvelope(page, func(envelope []byte) error {
			h, plaintext, err := l.receipts.keys.Open(envelope, l.in, best)
			if after = max(after, h.Sequence); err != nil {
				return nil
			}
			receipt, err := frame.ParseReceipt(plaintext)
			if err == nil {
				newest, best = &receipt, h.Sequence
			}
			return checkVersion(err)
		})
		if err != nil || !page.More || after == before {
			return newest, err
		}
	}
	return nil, relayError(errEndless)
}

// eachEnvelope visits a page's envelopes, and closes it.
func eachEnvelope(page *relayclient.Page, visit func(envelope []byte) error) error {
	defer page.Close()
	for envelope, err := range page.Envelopes() {
		if err != nil {
			return relayError(err)
		} else if err := visit(envelope); err != nil {
			return err
		}
	}
	return nil
}

// checkVersion returns an error only for a format that an upgrade could read.
func checkVersion(err error) error {
	if errors.Is(err, frame.ErrNewer) {
		return fmt.Errorf("an envelope from the other device: %w", ErrNewerVersion)
	}
	return nil
}

// postReceipt puts a receipt in place of this device's earlier ones.
func (l *Link) postReceipt(ctx context.Context, receipt frame.Receipt) (err error) {
	for range maxConflicts {
		sequence := outbox.Next(l.receiptSequence.Load(), l.home.now())
		l.receiptSequence.Store(sequence)
		var envelope []byte
		if envelope, err = l.receipts.keys.Seal(nil, l.header(sequence), receipt.Bytes()); err != nil {
			return err
		}
		err = l.receipts.Put(ctx, envelope, "")
		switch last, isConflict := conflict(err); {
		case err == nil:
			return l.pruneReceipts(ctx, sequence)
		case isConflict && plausible(last, sequence):
			l.receiptSequence.Store(max(last, sequence))
		case isConflict: // nothing in this mailbox is worth being stuck for
			l.receiptSequence.Store(0)
			if err := l.receipts.renew(ctx); err != nil {
				return err
			}
		case relayclient.Status(err) != http.StatusInsufficientStorage:
			return relayError(err)
		default:
			if err := l.pruneReceipts(ctx, sequence); err != nil {
				return err
			}
		}
	}
	return relayError(err)
}

func (l *Link) pruneReceipts(ctx context.Context, before uint64) error {
	if before == 1 {
		return nil
	}
	return relayError(l.receipts.Prune(ctx, l.out, before-1))
}
