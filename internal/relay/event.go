package relay

import (
	"encoding/binary"
	"time"

	"github.com/postern-relay/postern/internal/wire"
)

// A channel is what a socket attaches to in a mailbox: a direction to watch,
// under its own number, or a side of the signalling pair.
type channel uint8

const (
	signalPrimary channel = 3 + iota
	signalCompanion
)

func (c channel) isSignal() bool     { return c >= signalPrimary }
func (c channel) otherSide() channel { return signalPrimary + signalCompanion - c }

// An address is where an event happened.
type address struct {
	key     Key
	channel channel
}

// An eventKind is an event's first byte. Nodes ignore kinds that they do not
// know, so a new layout takes a new kind.
type eventKind uint8

const (
	eventStored   eventKind = 1 + iota // value is the sequence
	eventErased                        // by its holder
	eventExpired                       // by the idle timer
	eventHere                          // signal socket value is open, and takes peer for the other side
	eventLeft                          // signal socket value has closed
	eventFrame                         // signal socket value sent data to the socket peer
	eventProbe                         // is a watcher attending? value names the question
	eventAttended                      // the answer to probe value, if it is yes
)

// An event is news of a mailbox for the sockets on every node.
//
//	kind (1) | channel (1) | key (32) | generation (8) | value (8) | peer (8) | data
type event struct {
	kind eventKind
	address
	generation  int64
	value, peer uint64
	data        []byte
}

const eventSize = 2 + len(Key{}) + 3*8

// generation keeps late news of a mailbox from the sockets of its successor.
func (m *Mailbox) generation() int64 { return m.Claimed.UnixMicro() }

// StoredEvent tells watchers of a new envelope.
func (m *Mailbox) StoredEvent(h wire.Header) []byte {
	return event{kind: eventStored, address: address{m.Key, channel(h.Direction)}, generation: m.generation(), value: h.Sequence}.encode()
}

// EndedEvent tells sockets that m is being removed: expired by now, or else erased.
func (m *Mailbox) EndedEvent(now time.Time) []byte {
	e := event{kind: eventExpired, address: address{key: m.Key}, generation: m.generation()}
	if m.Live(now) {
		e.kind = eventErased
	}
	return e.encode()
}

func (e event) encode() []byte {
	b := append(make([]byte, 0, eventSize+len(e.data)), byte(e.kind), byte(e.channel))
	b = append(b, e.key[:]...)
	b = binary.BigEndian.AppendUint64(b, uint64(e.generation))
	b = binary.BigEndian.AppendUint64(b, e.value)
	b = binary.BigEndian.AppendUint64(b, e.peer)
	return append(b, e.data...)
}

func decodeEvent(b []byte) (e event, ok bool) {
	if len(b) < eventSize {
		return e, false
	}
	numbers := b[2+len(Key{}):]
	return event{
		kind:       eventKind(b[0]),
		address:    address{Key(b[2:]), channel(b[1])},
		generation: int64(binary.BigEndian.Uint64(numbers)),
		value:      binary.BigEndian.Uint64(numbers[8:]),
		peer:       binary.BigEndian.Uint64(numbers[16:]),
		data:       b[eventSize:],
	}, true
}
