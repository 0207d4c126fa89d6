package link

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/postern-relay/postern/internal/journal"
	"github.com/postern-relay/postern/internal/ledger"
)

// Unpair ends the link and deletes its keys. On a framed link it leaves a
// goodbye, which the other device gets as [ErrUnpaired]; on a raw link it
// erases the mailbox. Messages that this device has not received are lost.
//
// It changes nothing if the relay cannot be reached, or with [ErrUnreceipted] if
// the outbox is not empty.
func (l *Link) Unpair(ctx context.Context) error { return l.unpair(ctx, false) }

// ForceUnpair is [Link.Unpair] that gives up unreceipted messages, and goes on
// without the relay or with damaged state.
func (l *Link) ForceUnpair(ctx context.Context) error { return l.unpair(ctx, true) }

func (l *Link) unpair(ctx context.Context, force bool) error {
	receiving, err := l.lockReceiving()
	if err != nil {
		return err
	}
	unlock, err := l.sendLock.Lock(ctx)
	if err == nil {
		err = l.end(ctx, force)
		unlock()
	}
	if err = errors.Join(l.stateError(err), receiving.Close()); err != nil {
		return err
	}
	return l.home.removeState(context.WithoutCancel(ctx), l.name)
}

// end tells the other device and removes the link's identity.
func (l *Link) end(ctx context.Context, force bool) error {
	if id, err := l.home.readIdentity(l.name); err != nil {
		return err
	} else if id.owner() != l.identity.owner() {
		return journal.ErrForeign
	}
	var mark ledger.Mark
	opened, err := l.openLedger()
	if err == nil {
		mark = opened.Mark
		opened.Close()
	}
	if err == nil || force && !errors.Is(err, ErrNewerVersion) {
		err = l.sayGoodbye(ctx, mark, force)
	}
	if force && err != nil && !errors.Is(err, ErrNewerVersion) {
		l.notice(NotSent, "the other device was not told that the link has ended: %v", err)
	} else if err != nil {
		return err
	}
	l.removeLeftovers(mark.Partial)
	if err := l.home.fsys.Remove(l.path(identityName)); err != nil {
		return err
	}
	return l.home.fsys.SyncDir(l.home.path(l.name))
}

func (l *Link) sayGoodbye(ctx context.Context, mark ledger.Mark, force bool) error {
	s := step{Link: l}
	err := s.exchange(ctx) // to learn what has arrived: it stores nothing
	switch unsure := s.view.Queued + s.view.Stored; {
	case isRelayFailure(err), errors.Is(err, ErrNewerVersion):
		return err
	case force:
	case err != nil && !errors.Is(err, ErrUnpaired):
		return err
	case unsure > 0:
		return fmt.Errorf("%w (%d)", ErrUnreceipted, unsure)
	}
	switch {
	case s.view.Ended:
		_ = l.eraseMailboxes(ctx) // or they expire
		return nil
	case l.Raw():
		if s.view.Flights > 0 {
			l.notice(PossiblyLost, "erasing %s that the other device had not fetched", english.Plural(s.view.Flights, "message", ""))
		}
		return l.eraseMailboxes(ctx)
	}
	receipt := mark.Receipt()
	receipt.Goodbye = true
	return l.withClaims(ctx, func(bool) error { return l.postReceipt(ctx, receipt) })
}
