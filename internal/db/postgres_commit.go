package db

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// Each statement must see what was committed before the locks were taken,
	// whatever level the server defaults to.
	begin = `BEGIN ISOLATION LEVEL READ COMMITTED`

	// A frozen node must not keep its locks, and a yes must mean "on disk".
	//
	// It must also mean "on the synchronous standby", if there is one. A commit
	// whose wait for it was cancelled can be read all the same, so a transaction
	// that only finds "already stored" has to wait too. It does if it logs anything.
	guardTransaction = `SELECT set_config('idle_in_transaction_session_timeout', '5s', true),
		set_config('lock_timeout', '8s', true),
		set_config('client_min_messages', 'warning', true),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END,
		CASE WHEN current_setting('synchronous_standby_names') <> '' THEN pg_logical_emit_message(true, 'postern', '') END`

	takeLocks = `SELECT count(pg_advisory_xact_lock(n)) FROM unnest($1::bigint[]) AS n`
	readClock = `SELECT (date_part('epoch', clock_timestamp()) * 1000000)::bigint`

	counterStripes = 16

	// pgx copies all that it sends at once into one buffer.
	maxQueuedBytes = 1 << 20
)

// commit makes a round trip for each step of the operations, rather than for
// each statement: they run as coroutines, and their statements go together.
func (p *postgres) commit(b *batch) error {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	conn, err := p.writers.Acquire(ctx)
	if err != nil {
		return pgError(err)
	}
	defer conn.Release() // closes a connection that is still in its transaction

	s := &pipeline{ctx: ctx, conn: conn.Conn(), batch: b, forms: &p.inserts}
	b.begin(s)
	p.open(s)
	s.runOperations()
	s.releaseAll()
	if b.failure == nil {
		if len(b.stored) > 0 {
			p.hotCounters.Store(new(slices.Collect(maps.Keys(b.stored))))
		}
		b.saveCounters(rand.Int64N(counterStripes), dropSpentOnPostgres)
		if len(b.notices) > 0 {
			s.queued.Queue(notify, p.channel, encodeNotices(b.notices))
		}
		s.queued.Queue("COMMIT")
		s.send()
		if warning, ok := conn.Conn().PgConn().CustomData()[unreplicated]; ok {
			b.fail(fmt.Errorf("%w: %s", ErrUnavailable, warning))
		}
	}
	if _, rejected := errors.AsType[rejection](b.failure); rejected {
		_, _ = conn.Exec(ctx, "ROLLBACK") // else Release closes the connection, to the same effect
	} else if b.failure != nil {
		p.writers.Reset() // the other connection has most likely gone the same way
	}
	return b.failure
}

// unreplicated marks a connection whose COMMIT succeeded without the standby's
// answer. PostgreSQL reports that with no more than a warning.
const unreplicated = "unreplicated"

func noteUnreplicated(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" { // its code is the general one, and its text is translated
		conn.CustomData()[unreplicated] = notice.Message
	}
}

// open begins the transaction and takes all of its locks, in order, so that
// no two batches deadlock on them.
func (p *postgres) open(s *pipeline) {
	b := s.batch
	var locks []Lock
	for _, op := range b.ops {
		locks = append(locks, op.locks...)
	}
	s.queued.Queue(begin)
	s.queued.Queue(guardTransaction)
	if len(locks) > 0 {
		s.queued.Queue(takeLocks, p.lockNumbers(locks))
	}
	s.enqueue(readClock, nil, func(r Record) error { return r.Scan(&b.now) })
	if hot := p.hotCounters.Load(); hot != nil {
		b.prefetched = map[string]int64{}
		for _, name := range *hot {
			s.enqueue(readCounter, Args{name}, func(r Record) error {
				var total int64
				err := r.Scan(&total)
				b.prefetched[name] = total
				return err
			})
		}
	}
	s.send()
}

func (p *postgres) lockNumbers(locks []Lock) []int64 {
	numbers := make([]int64, len(locks))
	hash, sum := fnv.New64a(), make([]byte, 0, 8)
	for i, lock := range locks {
		hash.Reset()
		hash.Write([]byte(p.channel + lock.kind + "\x00" + lock.key))
		numbers[i] = int64(binary.BigEndian.Uint64(hash.Sum(sum)))
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// pipeline is a [session] that sends statements only when a result is needed.
type pipeline struct {
	ctx         context.Context
	conn        *pgx.Conn
	batch       *batch
	queued      pgx.Batch
	queuedBytes int
	forms       *insertForms
	held        []heldInserts
}

// runOperations runs each operation once no earlier one holds its rows.
func (s *pipeline) runOperations() {
	type task struct {
		op     *operation
		resume func() (struct{}, bool) // nil before the start
	}
	tasks := make([]task, len(s.batch.ops))
	for i, op := range s.batch.ops {
		tasks[i].op = op
	}
	held := map[Lock]bool{}
	for len(tasks) > 0 {
		clear(held)
		unfinished := tasks[:0]
		for _, t := range tasks {
			if t.resume == nil && s.batch.failure != nil {
				continue
			}
			if t.resume == nil && !slices.ContainsFunc(t.op.locks, func(l Lock) bool { return held[l] }) {
				// Every coroutine is run to its end, so none needs stopping.
				t.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
					s.batch.run(t.op, func() { yield(struct{}{}) })
				})
			}
			if t.resume != nil {
				if _, waiting := t.resume(); !waiting {
					continue
				}
			}
			unfinished = append(unfinished, t)
			for _, lock := range t.op.locks {
				held[lock] = !lock.quota
			}
		}
		if tasks = unfinished; len(tasks) > 0 {
			s.send()
		}
	}
}

func (s *pipeline) exec(sql string, args Args) {
	s.enqueue(sql, args, nil)
	for _, arg := range args {
		if data, ok := arg.([]byte); ok {
			s.queuedBytes += len(data)
		}
	}
	if s.queuedBytes >= maxQueuedBytes {
		s.send()
	}
}

func (s *pipeline) query(sql string, args Args, each func(Record) error, yield func()) error {
	stopped := s.enqueue(sql, args, each)
	if yield != nil {
		yield()
	} else {
		s.send()
	}
	if s.batch.failure != nil {
		return s.batch.failure
	}
	return *stopped
}

// enqueue returns where the error of each will be, once the statement is sent.
func (s *pipeline) enqueue(sql string, args Args, each func(Record) error) (stopped *error) {
	values, err := plainAll(args)
	if err != nil {
		s.batch.fail(rejection{err})
		return nil
	}
	if form := s.forms.of(sql, len(values)); form != nil && each == nil {
		s.hold(form, values)
		return nil
	}
	// No table has a trigger or a foreign key, so only a statement that names it can tell.
	s.release(func(form *insertForm) bool { return strings.Contains(sql, form.table) })
	statement := s.queued.Queue(sql, values...)
	if each == nil {
		return nil
	}
	stopped = new(error)
	statement.Query(func(rows pgx.Rows) (failed error) {
		*stopped, failed = eachRow(rows, each)
		return failed
	})
	return stopped
}

func (s *pipeline) send() {
	s.releaseAll()
	queued := s.queued
	s.queued, s.queuedBytes = pgx.Batch{}, 0
	if s.batch.failure != nil || queued.Len() == 0 {
		return
	}
	err := s.conn.SendBatch(s.ctx, &queued).Close()
	if err == nil {
		return
	}
	const deadlock = "40P01"
	reply, answered := errors.AsType[*pgconn.PgError](err)
	_, unencodable := errors.AsType[pgx.ErrPreprocessingBatch](err)
	if err = pgError(err); answered && (reply.Code == deadlock || !errors.Is(err, ErrUnavailable)) || unencodable && !s.conn.IsClosed() {
		err = rejection{err}
	}
	s.batch.fail(err)
}
