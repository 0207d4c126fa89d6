// Package ledger is a receiver's memory of what it has accepted.
package ledger

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/postern-relay/postern/internal/archive"
	"github.com/postern-relay/postern/internal/disk"
	"github.com/postern-relay/postern/internal/frame"
	"github.com/postern-relay/postern/internal/journal"
	"github.com/postern-relay/postern/internal/seal"
)

const (
	// lowSequences is how far a stock sender that has started again from 1 is
	// followed by its nonces.
	lowSequences = 8192

	// keptBatches is how many batches are remembered after their sender has let
	// go of them, in case it is restored from a backup and sends them again.
	keptBatches = 8192
)

// A record starts with its kind.
const (
	kindMessage  = 'm' // id given (8) | the mark's sequence (8) | ref (16)
	kindEnvelope = 'e' // id given (8) | sequence (8) | nonce (12)
	kindBatches  = 'b' // refs
	kindNonces   = 'n' // nonces
	kindMark     = 's' // Mark as JSON
)

// A Mark is how far a receiver has got.
type Mark struct {
	// Sequence is the highest of the authentic envelopes that it is done with.
	Sequence uint64 `json:"sequence"`
	// ID is the last that was given to a handler.
	ID uint64 `json:"id"`

	// The rest is for framed links, as in bundles and receipts.
	Oldest  uint64    `json:"oldest,omitzero"`
	Last    frame.Ref `json:"last,omitzero"`
	Partial *Partial  `json:"partial,omitzero"`
}

// A Partial is a message that comes in pieces.
type Partial struct {
	Ref    frame.Ref `json:"ref"`
	Size   int64     `json:"size"`
	Offset int64     `json:"offset"`
	// Hash is the state of SHA-256 after Offset bytes.
	Hash []byte `json:"hash,omitzero"`

	// Dir is where a file or folder is going, and empty for a message.
	Dir      []byte           `json:"dir,omitzero"`
	Unpacker archive.Unpacker `json:"unpacker,omitzero"`
}

// Receipt returns what to tell the sender.
func (m Mark) Receipt() frame.Receipt {
	r := frame.Receipt{Sequence: m.Sequence, Last: m.Last}
	if m.Partial != nil {
		r.Partial, r.Offset = m.Partial.Ref, m.Partial.Offset
	}
	return r
}

// A Ledger belongs to the holder of the receive lock.
type Ledger struct {
	journal *journal.Journal
	state
}

type state struct {
	// Mark may be changed freely. [Ledger.Commit] saves it.
	Mark
	batches map[uint64]uint64 // the highest id accepted of each
	nonces  map[seal.Nonce]struct{}
}

// Open reads the ledger at path. It syncs what a killed process had written, so
// that the caller may act on it.
func Open(fsys disk.FS, path string, owner uint64) (*Ledger, error) {
	l := &Ledger{}
	l.journal = journal.New(fsys, path, owner, &l.state)
	if err := l.journal.Open(); err != nil {
		return nil, err
	}
	if err := l.Sync(); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Close drops whatever has changed in the mark since the last commit.
func (l *Ledger) Close() { l.journal.Close() }

// NextID returns the id to show for the next message, which its sender calls
// id. Ids shown rise even if the sender's go back.
func (l *Ledger) NextID(id uint64) uint64 { return max(id, l.ID+1) }

// Has reports whether a message was accepted. Everyone has the zero ref.
func (l *Ledger) Has(ref frame.Ref) bool { return ref.ID <= l.batches[ref.Batch] }

// Accept records a message of a framed link, and the mark's sequence with it,
// until the power fails.
func (l *Ledger) Accept(ref frame.Ref) error {
	record := binary.BigEndian.AppendUint64(append(make([]byte, 0, 1+8+8+frame.RefSize), kindMessage), l.NextID(ref.ID))
	return l.journal.Append(ref.Append(binary.BigEndian.AppendUint64(record, l.Sequence)))
}

// HasEnvelope reports whether an envelope of a raw link may have been accepted.
func (l *Ledger) HasEnvelope(sequence uint64, nonce seal.Nonce) bool {
	_, known := l.nonces[nonce]
	return known || sequence <= l.Sequence && sequence > lowSequences
}

// AcceptEnvelope records an envelope of a raw link, until the power fails.
func (l *Ledger) AcceptEnvelope(sequence uint64, nonce seal.Nonce) error {
	record := binary.BigEndian.AppendUint64([]byte{kindEnvelope}, l.NextID(sequence))
	return l.journal.Append(append(binary.BigEndian.AppendUint64(record, sequence), nonce[:]...))
}

// Sync makes all that was accepted survive a power cut.
func (l *Ledger) Sync() error { return l.journal.Sync() }

// Commit saves the mark, and syncs.
func (l *Ledger) Commit() error {
	defer func(m Mark) { l.Mark = m }(l.Mark) // callers hold its Partial, which a copy would cut off
	mark, err := json.Marshal(l.Mark)
	if err != nil {
		return err
	}
	mark = append([]byte{kindMark}, mark...)
	if err := l.journal.Commit(mark); err != nil {
		return err
	}
	if !l.journal.Bloated(int64(len(l.batches)*frame.RefSize + len(l.nonces)*len(seal.Nonce{}))) {
		return nil
	}
	_ = l.journal.Rewrite(func(add func([]byte) error) error { // the old journal serves as well
		return errors.Join(add(l.batchRecord()), add(l.nonceRecord()), add(mark))
	})
	return l.journal.Open()
}

func (l *Ledger) batchRecord() []byte {
	var refs []frame.Ref
	for batch, id := range l.batches {
		refs = append(refs, frame.Ref{ID: id, Batch: batch})
	}
	byID := func(a, b frame.Ref) int { return cmp.Compare(a.ID, b.ID) }
	slices.SortFunc(refs, byID)
	released, _ := slices.BinarySearchFunc(refs, frame.Ref{ID: l.Oldest}, byID)
	record := []byte{kindBatches}
	for _, ref := range refs[max(0, released-keptBatches):] {
		record = ref.Append(record)
	}
	return record
}

func (l *Ledger) nonceRecord() []byte {
	record := []byte{kindNonces}
	for nonce := range maps.Keys(l.nonces) {
		record = append(record, nonce[:]...)
	}
	return record
}

func (s *state) Reset() {
	*s = state{batches: map[uint64]uint64{}, nonces: map[seal.Nonce]struct{}{}}
}

func (s *state) Apply(record []byte, _ int64) error {
	r := cryptobyte.String(record)
	var (
		kind     uint8
		ref      frame.Ref
		sequence uint64
		nonce    seal.Nonce
	)
	switch r.ReadUint8(&kind); {
	case kind == kindMark:
		s.Mark = Mark{}
		return json.Unmarshal(r, &s.Mark)
	case kind == kindMessage && r.ReadUint64(&s.ID) && r.ReadUint64(&s.Sequence) && s.Last.Read(&r):
		s.batches[s.Last.Batch] = s.Last.ID
	case kind == kindEnvelope && r.ReadUint64(&s.ID) && r.ReadUint64(&sequence) && r.CopyBytes(nonce[:]):
		if s.Sequence = max(s.Sequence, sequence); sequence <= lowSequences {
			s.nonces[nonce] = struct{}{}
		}
	case kind == kindBatches:
		for ref.Read(&r) {
			s.batches[ref.Batch] = ref.ID
		}
	case kind == kindNonces:
		for r.CopyBytes(nonce[:]) {
			s.nonces[nonce] = struct{}{}
		}
	default:
		return errors.New("unknown record")
	}
	return nil
}
