package link

import (
	"context"
	"strconv"

	"github.com/postern-relay/postern/internal/outbox"
)

// A State is what has become of a message that was sent with a key.
type State uint8

// All but the first three are final, and on a raw link so is Stored, unless the
// relay is reset.
const (
	// Unknown: the link has not taken the key in the last 90 days.
	Unknown State = State(outbox.Unknown)
	// Queued: the message is in the outbox, and not wholly at the relay.
	Queued State = State(outbox.Queued)
	// Stored: it waits at the relay.
	Stored State = State(outbox.Stored)
	// Receipted: the other device has handled it, or was told to skip it.
	Receipted State = State(outbox.Receipted)
	// Superseded: a later message replaced it before it was receipted.
	Superseded State = State(outbox.Superseded)
	// Withdrawn: it was taken back before any of it left this device.
	Withdrawn State = State(outbox.Withdrawn)
	// Uncertain: it was given up after it left, and may or may not arrive.
	Uncertain State = State(outbox.Uncertain)
	// Failed: it could not be sent, and its key may be used again.
	Failed State = State(outbox.Failed)
)

func (s State) String() string {
	names := [...]string{
		Unknown: "unknown", Queued: "queued", Stored: "stored", Receipted: "receipted",
		Superseded: "superseded", Withdrawn: "withdrawn", Uncertain: "uncertain", Failed: "failed",
	}
	if int(s) < len(names) {
		return names[s]
	}
	return "state " + strconv.Itoa(int(s))
}

// State returns what had become, by the last flush, of the message that was
// sent with key. It does not use the network.
func (l *Link) State(ctx context.Context, key string) (State, error) {
	fate, err := l.outbox.Fate(ctx, key)
	return State(fate), l.stateError(err)
}

// Withdraw deletes from the outbox the message that was sent with key, and
// returns [Withdrawn], [Uncertain], or the final state that it already had. It
// does not use the network: the next flush takes back what waits at the relay.
// The key stays taken.
func (l *Link) Withdraw(ctx context.Context, key string) (State, error) {
	fate, err := l.outbox.Withdraw(ctx, key)
	if err != nil {
		return Unknown, l.stateError(err)
	}
	l.news.ring()
	return State(fate), nil
}
