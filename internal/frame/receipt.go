package frame

import "encoding/binary"

const flagGoodbye = 1

// A Receipt tells a sender how far the receiver has got. Each replaces all
// that came before it.
type Receipt struct {
	// Sequence is the highest of the envelopes that the receiver is done with.
	Sequence uint64
	// Last is a message that the receiver has, with every one before it.
	Last Ref
	// Partial is a message of which it has the first Offset bytes, or zero.
	Partial Ref
	Offset  int64
	// Goodbye says that the receiver has ended the link.
	Goodbye bool
}

// Bytes returns the receipt's padded plaintext.
func (r Receipt) Bytes() []byte {
	b := append(make([]byte, 0, paddingFloor), version, 0)
	if r.Goodbye {
		b[1] = flagGoodbye
	}
	b = r.Partial.Append(r.Last.Append(binary.BigEndian.AppendUint64(b, r.Sequence)))
	return Pad(binary.BigEndian.AppendUint64(b, uint64(r.Offset)), paddingFloor)
}

// ParseReceipt reads a receipt.
func ParseReceipt(plaintext []byte) (Receipt, error) {
	s, err := afterVersion(plaintext)
	if err != nil {
		return Receipt{}, err
	}
	var r Receipt
	var flags uint8
	if !s.ReadUint8(&flags) || !s.ReadUint64(&r.Sequence) || !r.Last.Read(&s) || !r.Partial.Read(&s) || !readSize(&s, &r.Offset) {
		return Receipt{}, ErrMalformed
	}
	r.Goodbye = flags&flagGoodbye != 0
	return r, nil
}
