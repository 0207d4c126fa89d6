package relay

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/postern-relay/postern/internal/wire"
)

// A Store keeps mailboxes for every node. Each change is atomic, is judged by
// the rules of [Mailbox] at the store's own time, and is on disk when it returns.
type Store interface {
	mailboxStore
	registrationStore
	bus
}

type mailboxStore interface {
	// Mailbox returns what is stored under key, which may be nothing, and the store's time.
	Mailbox(ctx context.Context, key Key) (Mailbox, time.Time, error)
	Claim(ctx context.Context, a Access, limits *Limits) (created bool, err error)
	Put(ctx context.Context, u Upload, limits *Limits) error
	Fetch(ctx context.Context, a Access, d wire.Direction, after uint64, limit int) (Page, error)
	Prune(ctx context.Context, a Access, d wire.Direction, through uint64) error
	Erase(ctx context.Context, a Access) error
	// Due counts the mailboxes that may have expired.
	Due(ctx context.Context) (int, error)
	// Sweep takes the oldest of those, and removes the ones that have.
	Sweep(ctx context.Context, most int) error
}

type registrationStore interface {
	// Register replaces a direction's sealed push registration; nil removes it.
	Register(ctx context.Context, a Access, d wire.Direction, sealed []byte) error
	// Registration returns nil if there is none.
	Registration(ctx context.Context, key Key, d wire.Direction) ([]byte, error)
	// Retire removes a registration unless it has been replaced.
	Retire(ctx context.Context, key Key, d wire.Direction, sealed []byte) error
}

// A bus carries events to every node, the sending one included. The store adds
// those of [Mailbox.StoredEvent] and [Mailbox.EndedEvent] as it commits.
type bus interface {
	Publish(ctx context.Context, event []byte) error
	// Subscribe calls missed when events may have been lost. Neither function may block.
	Subscribe(receive func(event []byte), missed func()) (cancel func())
	// Shared reports whether there can be other nodes.
	Shared() bool
}

// An Upload is an envelope on its way into a mailbox.
type Upload struct {
	Access
	wire.Header
	Envelope []byte
	Sender   int64 // stands for the address whose allowance it uses
}

// A Page is the answer to a fetch.
type Page struct {
	Envelopes []Envelope
	Last      uint64
	More      bool
}

// LoadedSize is the size up to which a [Page] holds an envelope's bytes. Larger
// ones are read one at a time, as the client takes them.
const LoadedSize = 16 << 10

// An Envelope is one entry of a [Page].
type Envelope struct {
	Size int
	Data []byte // if Size is at most LoadedSize
	// Open reads a larger one, and fails with ErrPruned if it has gone since.
	Open func(context.Context) (io.ReadCloser, error)
	// Streamed says that Open does not bring it all into memory.
	Streamed bool
}

// Why a store refuses.
var (
	ErrUnauthorized = errors.New("the mailbox is unclaimed or has another token")
	ErrTaken        = errors.New("the mailbox is claimed by another token")
	ErrFull         = errors.New("the mailbox, its app or the disk is full")
	ErrAddressFull  = errors.New("too many bytes from this address are waiting")
	ErrPruned       = errors.New("the envelope was pruned during the fetch")
)

// A ConflictError refuses a sequence that is not above the direction's last.
type ConflictError struct{ Last uint64 }

func (e *ConflictError) Error() string {
	return "the sequence is not above " + strconv.FormatUint(e.Last, 10)
}
