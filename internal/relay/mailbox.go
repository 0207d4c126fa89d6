package relay

import (
	"crypto/sha256"
	"crypto/subtle"
	"time"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/wire"
)

// A Key names a mailbox among those of all apps: the app's id, then the mailbox's.
type Key [32]byte

// NewKey joins the two ids.
func NewKey(app uuid.UUID, mailbox wire.MailboxID) (k Key) {
	copy(k[:16], app[:])
	copy(k[16:], mailbox[:])
	return k
}

// App returns the id of the mailbox's app.
func (k Key) App() uuid.UUID { return uuid.UUID(k[:16]) }

func (k Key) mailbox() wire.MailboxID { return wire.MailboxID(k[16:]) }

// An Access is what a request presents: a mailbox's name and the digest of a token.
type Access struct {
	Key    Key
	Digest [sha256.Size]byte
}

// A Mailbox is all that is kept of one but its envelopes and push
// registrations. The zero Mailbox is one that nobody has claimed.
type Mailbox struct {
	Access
	Claimed  time.Time // tells it from earlier mailboxes of the same name
	Expires  time.Time
	Bytes    int64
	P2C, C2P Queue
}

// A Queue is the state of one direction.
type Queue struct {
	Last    uint64 // the highest sequence ever stored, or 0
	Waiting int
}

// Charge returns what an envelope of this size counts towards the limits on bytes.
func Charge(size int) int64 { return int64(size - wire.Overhead) }

// Queue returns the state of one direction.
func (m *Mailbox) Queue(d wire.Direction) *Queue {
	if d == wire.P2C {
		return &m.P2C
	}
	return &m.C2P
}

// Live reports whether m is claimed and has not expired.
func (m *Mailbox) Live(now time.Time) bool { return now.Before(m.Expires) }

// Authorize refuses all but the holder of a live mailbox's token.
func (m *Mailbox) Authorize(a Access, now time.Time) error {
	if !m.Live(now) || subtle.ConstantTimeCompare(m.Digest[:], a.Digest[:]) != 1 {
		return ErrUnauthorized
	}
	return nil
}

// Claim renews a live mailbox for its holder, or else makes m a new one.
// Others is the number of other mailboxes in the app.
func (m *Mailbox) Claim(a Access, others int64, limits *Limits, now time.Time) (created bool, err error) {
	switch {
	case m.Authorize(a, now) == nil:
		m.restartTimer(limits, now)
		return false, nil
	case m.Live(now):
		return false, ErrTaken
	case others >= limits.Mailboxes:
		return false, ErrFull
	}
	*m = Mailbox{Access: a, Claimed: now, Expires: now.Add(limits.Idle)}
	return true, nil
}

// Accept counts an envelope in, or says why not, in the protocol's order.
func (m *Mailbox) Accept(u Upload, used Usage, limits *Limits, now time.Time) error {
	if err := m.Authorize(u.Access, now); err != nil {
		return err
	}
	queue, charge := m.Queue(u.Direction), Charge(len(u.Envelope))
	switch {
	case u.Sequence <= queue.Last:
		return &ConflictError{Last: queue.Last}
	case queue.Waiting >= limits.Envelopes, m.Bytes+charge > limits.MailboxBytes:
		return ErrFull
	}
	if err := limits.Admit(used, charge); err != nil {
		return err
	}
	queue.Last = u.Sequence
	queue.Waiting++
	m.Bytes += charge
	m.restartTimer(limits, now)
	return nil
}

// Release counts pruned envelopes out. It leaves the idle timer running.
func (m *Mailbox) Release(d wire.Direction, envelopes int, charge int64) {
	m.Queue(d).Waiting -= envelopes
	m.Bytes -= charge
}

func (m *Mailbox) restartTimer(limits *Limits, now time.Time) {
	if !limits.FixedLife {
		m.Expires = now.Add(limits.Idle)
	}
}
