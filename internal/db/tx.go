package db

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// A counter is the sum of its stripes, so that nodes do not wait for one row.
const (
	readCounter  = `SELECT CAST(sum(value) AS BIGINT) FROM counters WHERE name = $1`
	addToCounter = `INSERT INTO counters (name, stripe, value) VALUES ($1, $2, $3)
		ON CONFLICT (name, stripe) DO UPDATE SET value = counters.value + excluded.value`
)

// A counter that is back at 0 is deleted, as its name may be a client's address.
// PostgreSQL leaves it while another transaction is adding to it.
const (
	spentCounter        = `name = $1 AND (SELECT sum(value) FROM counters WHERE name = $1) = 0`
	dropSpentOnSQLite   = `DELETE FROM counters WHERE ` + spentCounter
	dropSpentOnPostgres = `WITH held AS (SELECT stripe, value FROM counters WHERE ` + spentCounter + ` FOR UPDATE SKIP LOCKED)
		DELETE FROM counters WHERE name = $1 AND stripe IN (SELECT stripe FROM held) AND (SELECT sum(value) FROM held) = 0`
)

// A session runs the statements of one transaction. After a statement fails,
// it records the failure in the batch and runs no more.
type session interface {
	exec(sql string, args Args)

	// query lets other operations run while it waits, if yield is not nil.
	query(sql string, args Args, each func(Record) error, yield func()) error
}

// A batch is the operations that share a transaction, and what they share.
type batch struct {
	ops     []*operation
	session session
	now     time.Time
	notices []notice
	failure error // the transaction must be rolled back

	stored     map[string]int64 // the counters asked for, as the transaction found them
	prefetched map[string]int64 // those that were likely to be asked for
	added      map[string]int64
}

func (b *batch) begin(s session) {
	b.session, b.stored, b.added = s, map[string]int64{}, map[string]int64{}
}

func (b *batch) fail(err error) {
	if b.failure == nil {
		b.failure = err
	}
}

func (b *batch) run(op *operation, yield func()) {
	tx := &Tx{batch: b, locks: op.locks, yield: yield}
	if op.err = op.run(tx); op.err != nil && tx.wrote {
		b.fail(rejection{op.err})
	}
}

// saveCounters writes them last and in order, so that no two batches deadlock.
func (b *batch) saveCounters(stripe int64, dropSpent string) {
	for _, name := range slices.Sorted(maps.Keys(b.added)) {
		delta := b.added[name]
		if delta != 0 {
			b.session.exec(addToCounter, Args{name, stripe, delta})
		}
		if delta < 0 {
			b.session.exec(dropSpent, Args{name})
		}
	}
}

// A Tx is one operation's view of its transaction. It sees the operation's
// own writes, and all that was committed before its locks were taken.
type Tx struct {
	batch *batch
	locks []Lock
	yield func()
	wrote bool
}

// Now returns the database's time, read once the locks were held.
func (tx *Tx) Now() time.Time { return tx.batch.now }

// Exec runs a statement whose result is not needed, which spares PostgreSQL a
// round trip. If the statement fails, so does [DB.Write].
func (tx *Tx) Exec(sql string, args Args) {
	tx.wrote = true
	tx.batch.session.exec(sql, args)
}

// Query calls each for every row of a SELECT, or of a statement with RETURNING.
// The Tx must not be used from within each.
func (tx *Tx) Query(sql string, args Args, each func(Record) error) error {
	tx.wrote = tx.wrote || !strings.HasPrefix(strings.TrimSpace(sql), "SELECT")
	return tx.batch.session.query(sql, args, each, tx.yield)
}

// Get scans the statement's only row, if it has one, into dest.
func (tx *Tx) Get(sql string, args Args, dest ...any) (found bool, err error) {
	err = tx.Query(sql, args, scanInto(&found, dest))
	return found, err
}

// Counter returns a named total, which starts at 0. It is read once a batch.
// It includes other nodes' writes in flight only under a [Quota] lock.
func (tx *Tx) Counter(name string) (int64, error) {
	if slices.ContainsFunc(tx.locks, func(l Lock) bool { return l.quota }) {
		tx.yield = nil // nothing may come between this check and its Add
	}
	b := tx.batch
	stored, known := b.stored[name]
	if !known {
		stored, known = b.prefetched[name]
	}
	if !known {
		scan := func(r Record) error { return r.Scan(&stored) }
		if err := b.session.query(readCounter, Args{name}, scan, tx.yield); err != nil {
			return 0, err
		}
	}
	b.stored[name] = stored
	return stored + b.added[name], nil
}

// Add changes a counter. A batch writes each counter once.
func (tx *Tx) Add(name string, delta int64) {
	tx.wrote = true
	tx.batch.added[name] += delta
}

// Notify tells the topic's subscribers, on every node, after the commit.
// The payload must not be changed afterwards.
func (tx *Tx) Notify(topic string, payload []byte) {
	tx.wrote = true
	tx.batch.notices = append(tx.batch.notices, notice{topic, payload})
}
