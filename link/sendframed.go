package link

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/postern-relay/postern/internal/bytepool"
	"github.com/postern-relay/postern/internal/outbox"
	"github.com/postern-relay/postern/internal/relayclient"
	"github.com/postern-relay/postern/internal/wire"
)

const (
	// maxConflicts bounds the 409s that one exchange answers with a higher sequence.
	maxConflicts = 3
	// smallEnvelope is a size that only a 413 can have blamed for a failure.
	smallEnvelope = 16 << 10
)

func (s *step) sendFramed(ctx context.Context) error {
	if err := s.reconcile(ctx); err != nil || !s.unfinished() {
		return err
	}
	buffer := bytepool.Get(outbox.MaxEnvelope)
	defer bytepool.Put(buffer)
	for conflicts := 0; s.unfinished(); {
		err := s.putNext(ctx, buffer)
		if last, ok := conflict(err); ok && conflicts < maxConflicts {
			conflicts++
			err = s.passConflict(ctx, last)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// passConflict gets past the relay's last sequence. One that is forged would
// block the direction for good, so the mailbox is made anew: both ends still
// have all that waited in it.
func (s *step) passConflict(ctx context.Context, last uint64) (err error) {
	if plausible(last, s.view.Sequence) {
		return s.outbox.Adopt(ctx, last)
	}
	if err := s.messages.renew(ctx); err != nil {
		return err
	}
	s.view, err = s.outbox.Rewind(ctx)
	return err
}

// reconcile brings the outbox up to date with the receiver and the relay.
func (s *step) reconcile(ctx context.Context) error {
	if err := s.readReceipts(ctx); err != nil {
		return err
	}
	if s.view.Recall {
		return s.recall(ctx)
	}
	if s.unverified = s.view.Flight != 0; !s.unverified || time.Since(s.verified) < patience {
		return nil
	}
	if err := s.verify(ctx); err != nil {
		return err
	}
	s.verified, s.unverified = time.Now(), false
	return nil
}

// verify looks for the newest envelope. The receiver will ask for anything that
// is missing before it, but cannot know about a lost tail.
func (s *step) verify(ctx context.Context) error {
	first, _, err := s.messages.Peek(ctx, s.out, s.view.Flight-1)
	if err != nil || first == s.view.Flight {
		return relayError(err)
	}
	// If the receiver has just pruned it, the receipt went first.
	if err := s.readReceipts(ctx); err != nil || s.view.Flight == 0 {
		return err
	}
	s.view, err = s.outbox.Rewind(ctx)
	return err
}

// recall takes back all that waits at the relay, to be sent again.
func (s *step) recall(ctx context.Context) (err error) {
	if err := s.messages.Prune(ctx, s.out, s.view.Sequence); err != nil {
		return relayError(err)
	}
	s.view, err = s.outbox.Rewind(ctx)
	return err
}

// putNext stores one envelope, or removes what stands in its way. The receiver
// knows frames again, so an envelope whose fate is unknown is simply forgotten.
func (s *step) putNext(ctx context.Context, buffer []byte) error {
	parcel, err := s.outbox.Pack(ctx, buffer[wire.HeaderSize+wire.NonceSize:])
	switch {
	case errors.Is(err, outbox.ErrWindow):
		return s.makeRoom(ctx, ErrMailboxFull)
	case err != nil:
		return s.survive(ctx, err)
	case parcel == nil:
		s.view, err = s.outbox.View(ctx)
		return err
	}
	s.view.Sequence = parcel.Sequence
	envelope, err := s.messages.keys.Seal(buffer[:0], s.header(parcel.Sequence), parcel.Plaintext) // in place
	if err != nil {
		return err
	}
	if err := s.messages.Put(ctx, envelope, notifyHeader(parcel.Notify)); err != nil {
		return s.refused(ctx, err, len(envelope))
	}
	s.unanswered, s.unverified = 0, true
	if parcel.Passes(s.furthest) { // or a relay that keeps forgetting would keep a call going
		s.furthest, s.moved = parcel, true
	}
	if p := parcel.Piece; p.ID != 0 {
		s.progress(Progress{Stage: Sending, ID: p.ID, Name: p.Name, Done: p.Done, Total: p.Size})
	}
	s.view, err = s.outbox.Stored(ctx, parcel)
	return err
}

// refused returns nil if another attempt could do better than the one that failed.
func (s *step) refused(ctx context.Context, cause error, size int) error {
	status, large := relayclient.Status(cause), size > smallEnvelope
	if status == 0 && large {
		s.unanswered++
	}
	switch {
	case status == http.StatusRequestEntityTooLarge,
		// What the other direction leaves of the mailbox may be little.
		status == http.StatusInsufficientStorage && large && s.view.Flight == 0,
		// A proxy may hang up instead of saying 413, and a bad line may never stay
		// up for long enough.
		status == 0 && large && s.unanswered >= 2 && ctx.Err() == nil:
		if shrunk, err := s.outbox.Shrink(ctx, size); shrunk || err != nil {
			return err
		}
	case status == http.StatusInsufficientStorage:
		err := s.makeRoom(ctx, cause)
		if large && isRelayFailure(err) { // so that asking again, perhaps for days, costs little
			_, shrinkErr := s.outbox.Shrink(ctx, size)
			err = cmp.Or(shrinkErr, err)
		}
		return err
	}
	return relayError(cause)
}

func (s *step) makeRoom(ctx context.Context, cause error) error {
	switch recall, err := s.outbox.Crowded(ctx, relayclient.Status(cause) != 0); {
	case err != nil:
		return err
	case recall:
		return s.recall(ctx)
	}
	return relayError(cause)
}
