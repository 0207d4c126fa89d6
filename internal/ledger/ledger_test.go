package ledger

import (
	"encoding/binary"
	"testing"

	"github.com/postern-relay/postern/internal/disk/disktest"
	"github.com/postern-relay/postern/internal/frame"
	"github.com/postern-relay/postern/internal/journal"
	"github.com/postern-relay/postern/internal/seal"
)

// afterRewrites returns a ledger that fill has written to, and that has then
// grown until it was rewritten, as the next process finds it after a power cut.
func afterRewrites(t *testing.T, fill func(*Ledger) error) *Ledger {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	fsys := disktest.New()
	check(journal.Create(fsys, "/ledger", 1))
	l, err := Open(fsys, "/ledger", 1)
	check(err)
	check(fill(l))
	for size := int64(0); l.journal.Size() > size; {
		size = l.journal.Size()
		check(l.Commit())
	}
	l, err = Open(fsys.AfterPowerCut(nil), "/ledger", 1)
	check(err)
	return l
}

func TestOnlyBatchesLongReleasedAreForgotten(t *testing.T) {
	const oldest, newest = keptBatches + 100, 3 * keptBatches
	ref := func(id uint64) frame.Ref { return frame.Ref{ID: id, Batch: ^id} }
	l := afterRewrites(t, func(l *Ledger) (err error) {
		for id := uint64(1); id <= newest && err == nil; id++ {
			err = l.Accept(ref(id))
		}
		l.Oldest = oldest
		return err
	})
	for id := uint64(1); id <= newest+1; id++ {
		if want := oldest-keptBatches <= id && id <= newest; l.Has(ref(id)) != want {
			t.Fatalf("Has(%d) is not %t", id, want)
		}
	}
	if l.Has(frame.Ref{ID: newest, Batch: 1}) {
		t.Error("a message passes for another with its id")
	}
}

func TestNoncesAreNeverForgotten(t *testing.T) {
	nonce := func(n uint64) (nonce seal.Nonce) {
		binary.BigEndian.PutUint64(nonce[:], n)
		return nonce
	}
	l := afterRewrites(t, func(l *Ledger) (err error) {
		for n := uint64(0); n < 2*lowSequences && err == nil; n++ {
			err = l.AcceptEnvelope(n%lowSequences+1, nonce(n))
		}
		return err
	})
	for n := range uint64(2*lowSequences + 1) {
		if want := n < 2*lowSequences; l.HasEnvelope(n%lowSequences+1, nonce(n)) != want {
			t.Fatalf("HasEnvelope of nonce %d is not %t", n, want)
		}
	}
}
