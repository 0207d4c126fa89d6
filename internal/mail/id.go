package mail

import (
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/google/uuid"
)

// An ID names a message. It is a version 7 UUID whose twelve spare bits hold
// the fraction of the millisecond (RFC 9562 §6.2), so ids, compared as bytes,
// are in order of receipt.
type ID = uuid.UUID

// A Tick is the time within an id: Unix time in 4096ths of a millisecond.
type Tick int64

const fractionBits = 12

// TickAt returns the tick in which t falls.
func TickAt(t time.Time) Tick {
	return Tick(t.UnixMilli()<<fractionBits | int64(t.Nanosecond()%1e6)<<fractionBits/1e6)
}

// TickOf returns the tick of an id.
func TickOf(id ID) Tick {
	high := binary.BigEndian.Uint64(id[:8])
	return Tick(high>>16<<fractionBits | high&(1<<fractionBits-1))
}

// NewID returns a new id in this tick.
func (t Tick) NewID() ID {
	var id ID
	binary.BigEndian.PutUint64(id[:8], uint64(t)>>fractionBits<<16|7<<fractionBits|uint64(t)&(1<<fractionBits-1))
	rand.Read(id[8:])
	id[8] = id[8]&0x3f | 0x80
	return id
}
