package db

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

const (
	// maxBatch bounds a transaction's memory and, on PostgreSQL, its locks.
	maxBatch = 256

	// On PostgreSQL a second writer helps out when this many operations wait.
	// With fewer, two small batches would cost more than one large.
	crowd = 32
)

// A Lock keeps an operation apart from others that name it, on every node.
// SQLite runs one operation at a time and needs none.
type Lock struct {
	kind, key string
	quota     bool
}

// Row is held for the whole of an operation. The row need not exist.
func Row[Key ~string | ~[]byte](kind string, key Key) Lock {
	return Lock{kind: kind, key: string(key)}
}

// Quota makes [Tx.Counter] exact: from its first call on, the operation is
// the only one running among those that name the lock. Nodes take turns on
// it, so leave it out where a cap may be passed by what others have in flight.
func Quota(name string) Lock { return Lock{key: name, quota: true} }

// An operation is one call of [DB.Write].
type operation struct {
	locks []Lock
	run   func(*Tx) error
	err   error
	done  chan struct{}
}

// Write runs fn in a transaction and returns once that is on disk.
//
// The transaction is shared with the other operations that were waiting, so
// fn must be quick and use the database only through its Tx. It may be called
// more than once, and must set its results afresh each time. If it returns an
// error, Write returns that and none of its writes are made. It should do so
// before it writes: undoing costs the others a second run.
//
// The context only ends the wait for a turn. An operation that has begun runs
// to its end, so fn is never running once Write has returned.
func (d *DB) Write(ctx context.Context, locks []Lock, fn func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	op := &operation{locks: locks, run: fn, done: make(chan struct{})}
	if !d.queue.add(op) {
		return errClosed
	}
	select {
	case <-op.done:
	case <-ctx.Done():
		if d.queue.withdraw(op) {
			return ctx.Err()
		}
		<-op.done
	}
	return op.err
}

var errClosed = fmt.Errorf("%w: it has been closed", ErrUnavailable)

func (d *DB) writeBatches(least int) {
	for ops := d.queue.take(least); ops != nil; ops = d.queue.take(least) {
		d.commit(ops)
	}
}

// A rejection is the failure of a batch that has been rolled back.
type rejection struct{ error }

// commit answers every operation. A rejected batch is halved until the
// operation to blame stands alone, so that it fails no other.
func (d *DB) commit(ops []*operation) {
	err := d.backend.commit(&batch{ops: ops})
	if rejected, ok := errors.AsType[rejection](err); ok {
		if half := len(ops) / 2; half > 0 {
			d.commit(ops[:half])
			d.commit(ops[half:])
			return
		}
		err = rejected.error
	}
	for _, op := range ops {
		if err != nil { // also for a refusal, which may rest on what was not committed
			op.err = err
		}
		close(op.done)
	}
}

// queue holds the operations that wait for a writer.
type queue struct {
	mu      sync.Mutex
	ready   sync.Cond
	waiting []*operation
	closed  bool
}

func (q *queue) add(op *operation) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		q.waiting = append(q.waiting, op)
		if n := len(q.waiting); n == 1 || n == crowd {
			q.ready.Broadcast()
		}
	}
	return !q.closed
}

func (q *queue) withdraw(op *operation) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, op)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return i >= 0
}

// take waits for a batch of at least that size. It returns nil when the queue
// is closed and has no such batch.
func (q *queue) take(least int) []*operation {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) < least {
		if q.closed {
			return nil
		}
		q.ready.Wait()
	}
	n := min(len(q.waiting), maxBatch)
	ops := slices.Clone(q.waiting[:n])
	q.waiting = slices.Delete(q.waiting, 0, n)
	return ops
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.ready.Broadcast()
}
