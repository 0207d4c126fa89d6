package eml

import (
	"encoding/binary"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"
)

// A byteTable decodes a single-byte charset that extends ASCII, several times
// quicker than the charmap that it is made from. Each entry holds up to three
// bytes of UTF-8, with their count in the top byte.
type byteTable struct {
	transform.NopResetter
	entries [256]uint32
}

func (cs *charsets) singleByte(m *charmap.Charmap) charset {
	table := cs.tables[m]
	if table == nil {
		table = newByteTable(m)
		cs.tables[m] = table
	}
	return charset{extendsASCII, table}
}

func newByteTable(m *charmap.Charmap) *byteTable {
	t := new(byteTable)
	for i := range t.entries {
		r := m.DecodeByte(byte(i))
		if r == utf8.RuneError && i < 0xa0 {
			r = rune(i) // a control code of ISO 8859, as in browsers
		}
		var packed [4]byte
		packed[3] = byte(utf8.EncodeRune(packed[:], r))
		t.entries[i] = binary.LittleEndian.Uint32(packed[:])
	}
	return t
}

// Transform implements [transform.Transformer].
func (t *byteTable) Transform(dst, src []byte, _ bool) (n, used int, err error) {
	for used < len(src) {
		if len(dst)-n <= 8*maxExpansion {
			return n, used, transform.ErrShortDst
		}
		group := src[used:min(used+8, len(src))]
		used += len(group)
		if len(group) == 8 && word(group)&highs == 0 {
			binary.LittleEndian.PutUint64(dst[n:], word(group))
			n += 8
			continue
		}
		for _, c := range group {
			binary.LittleEndian.PutUint32(dst[n:], t.entries[c])
			n += int(t.entries[c] >> 24)
		}
	}
	return n, used, nil
}
