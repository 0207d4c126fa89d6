package outbox

import (
	"context"
	"errors"
	"reflect"

	"github.com/postern-relay/postern/internal/frame"
)

// ErrEnded reports that the other device has said goodbye.
var ErrEnded = errors.New("the other device has ended the link")

// Acknowledge takes in a receipt, and reports whether the receiver has got
// further. An old receipt does no harm, nor one about messages that this outbox
// never held, as after a restore. It may return a [*NotSentError].
func (o *Outbox) Acknowledge(ctx context.Context, r frame.Receipt) (v View, advanced bool, err error) {
	err = o.do(ctx, func() error {
		defer func() { v = o.view() }()
		var changes record
		p, rest := o.progress, o.held
		if i, held := o.find(r.Last.ID); held && o.held[i].ref == r.Last {
			changes = changes.release(0, r.Last.ID, Receipted)
			p.Base, p.Receipted, rest = r.Last, p.Receipted+i+1, rest[i+1:]
		}
		p.Sequence, p.Ended = max(p.Sequence, r.Sequence), p.Ended || r.Goodbye
		rewound := p.follow(r, rest)
		if reflect.DeepEqual(p, o.progress) {
			return nil
		}
		advanced = len(rest) < len(o.held) || p.Resume.Offset > o.Resume.Offset

		// The receiver starts a message again when its digest does not match.
		suspect := rewound && rest[0].ref == r.Partial && r.Offset == 0
		save := o.journal.Append
		if r.Goodbye { // the mailboxes are about to be erased
			save = o.journal.Commit
		}
		if err := save(changes.progress(p)); err != nil || !suspect {
			return err
		}
		return o.failSpoiled(&o.held[0], o.verify(ctx, &o.held[0]))
	})
	return v, advanced, err
}

// follow moves the cursor to where the receiver needs it, given the messages
// that remain, and reports whether that is back.
func (p *progress) follow(r frame.Receipt, rest []message) (rewound bool) {
	p.Resume = position{}
	needed := position{ID: p.LastID + 1}
	if len(rest) > 0 {
		needed.ID = rest[0].ref.ID
		if rest[0].ref == r.Partial {
			needed.Offset = r.Offset
			p.Resume = needed
		}
	}
	for len(p.Flights) > 0 && p.Flights[0].Sequence <= r.Sequence {
		// The receiver is done with this envelope, and still lacks what was in it.
		if needed.before(p.Flights[0].End) {
			p.rewind()
			return true
		}
		p.Flights = p.Flights[1:]
	}
	// With nothing on its way, the receiver's word stands, even if it has lost
	// what it once had.
	if len(p.Flights) == 0 || p.Cursor.before(needed) {
		p.Cursor = needed
	}
	if len(p.Flights) == 0 {
		p.Flights, p.Recall = nil, false
	}
	if len(rest) == 0 {
		p.Window, p.Halvings, p.Streak = 0, 0, 0
	}
	return false
}
