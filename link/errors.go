package link

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/postern-relay/postern/internal/archive"
	"github.com/postern-relay/postern/internal/disk"
	"github.com/postern-relay/postern/internal/journal"
	"github.com/postern-relay/postern/internal/outbox"
	"github.com/postern-relay/postern/internal/relayclient"
)

// Errors about a link as a whole. Test for them with [errors.Is].
var (
	// ErrNotFound reports a name that no link of the home has. See [Home.Names].
	ErrNotFound = errors.New("there is no such link")

	// ErrExists reports a name that is in use. Choose another, or unpair the old link.
	ErrExists = errors.New("that name is in use")

	// ErrName reports a name that a link cannot have.
	ErrName = errors.New(`a link's name is 1 to 64 letters, digits, "-", "_" and ".", and starts with a letter or digit`)

	// ErrBusy reports that the link is already being received from. Stop that first.
	ErrBusy = errors.New("something else is receiving on this link")

	// ErrRaw reports a use of files, receipts or superseding on a raw link.
	ErrRaw = errors.New("a raw link cannot do this")

	// ErrUnpaired reports that the other device has ended the link. Delete this
	// end with [Link.ForceUnpair].
	ErrUnpaired = outbox.ErrEnded

	// ErrUnreceipted reports messages that unpairing would give up. Use
	// [Link.Wait] first, or [Link.ForceUnpair].
	ErrUnreceipted = errors.New("some messages may not have arrived yet")

	// ErrNewerVersion reports state on this device, or a message from the other,
	// that a later release wrote. Nothing was changed: upgrade.
	ErrNewerVersion = journal.ErrNewer

	// ErrDamaged reports state that is not as it was written. Restore the home
	// from a backup, or use [Link.ForceUnpair] and pair again.
	ErrDamaged = journal.ErrDamaged

	// ErrDiskFull reports that this device has no room. Make some and call again:
	// a transfer goes on where it stopped.
	ErrDiskFull = errors.New("the disk is full")
)

// Why a message is not sent.
var (
	// ErrOutboxFull reports that [Options.OutboxLimit] is reached. The outbox
	// empties as the other device receives, which [Link.Wait] waits for.
	ErrOutboxFull = outbox.ErrFull

	// ErrTooLarge reports a message that a raw link or its relay cannot carry.
	// Split it, or use a framed link.
	ErrTooLarge = errors.New("too_large: the message is too large for a raw link")

	// ErrChanged reports a file that changed or went before it had been read.
	// Send it again.
	ErrChanged = archive.ErrChanged
)

// Why a message is not there yet.
var (
	// ErrQueued says that messages are safe in the outbox, and comes with what
	// holds them up. Do not send them again: any later flush carries on.
	ErrQueued = errors.New("queued")

	// ErrMailboxFull reports that no more fits at the relay until the other
	// device has received.
	ErrMailboxFull = errors.New("the mailbox is full until the other device receives")

	// ErrUnreachable reports a relay that did not answer, or not properly, or
	// asked for patience. Try again later.
	ErrUnreachable = relayclient.ErrUnreachable

	// ErrRefused reports a relay that will not serve the link until its operator
	// changes something, such as an app that is unknown or suspended.
	ErrRefused = errors.New("refused")
)

// A MessageError stops [Link.Receive] at a message that could not be stored or
// handled. The message comes again, unless it is in [ReceiveOptions.Skip].
type MessageError struct {
	ID  uint64
	Err error
}

func (e *MessageError) Error() string { return fmt.Sprintf("message %d: %v", e.ID, e.Err) }
func (e *MessageError) Unwrap() error { return e.Err }

// An exchangeError is a failure that lies with the relay, so that waiting may cure it.
type exchangeError struct{ kind, cause error }

func (e *exchangeError) Unwrap() []error { return []error{e.kind, e.cause} }

func (e *exchangeError) Error() string {
	if errors.Is(e.cause, e.kind) || relayclient.Status(e.cause) != 0 {
		return e.cause.Error()
	}
	return fmt.Sprintf("%v: %v", e.kind, e.cause)
}

// relayError gives the error of a request, if any, its public kind.
func relayError(err error) error {
	switch status := relayclient.Status(err); {
	case err == nil:
		return nil
	case errors.Is(err, ErrMailboxFull), status == http.StatusInsufficientStorage:
		return &exchangeError{ErrMailboxFull, err}
	case !relayclient.IsFinal(err), status == http.StatusConflict, status == http.StatusUnauthorized:
		return &exchangeError{ErrUnreachable, err}
	}
	return &exchangeError{ErrRefused, err}
}

func isRelayFailure(err error) bool {
	if _, ok := errors.AsType[*MessageError](err); ok {
		return false // a handler's own, perhaps from another link
	}
	_, ok := errors.AsType[*exchangeError](err)
	return ok
}

// diskError marks err if it comes of a full disk.
func diskError(err error) error {
	if disk.IsFull(err) && !errors.Is(err, ErrDiskFull) {
		return fmt.Errorf("%w: %w", ErrDiskFull, err)
	}
	return err
}

func queued(cause error) error { return fmt.Errorf("%w, but %w", ErrQueued, cause) }

// notSent explains a message that the outbox has given up.
func notSent(f outbox.NotSentError) error {
	switch f.Cause {
	case outbox.TooLarge:
		return fmt.Errorf("a message was not sent: %w on this relay", ErrTooLarge)
	case outbox.Changed:
		return fmt.Errorf("%q was not sent: %w", f.Name, ErrChanged)
	}
	return fmt.Errorf("%q was not sent: %w: its copy in the outbox is missing or altered", f.Name, ErrDamaged)
}
