package db

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/postern-relay/postern/internal/db/sqlitefs"
	"github.com/postern-relay/postern/internal/disk"
)

const (
	// busyTimeout is how long to wait for another process's transaction.
	busyTimeout = 10 * time.Second

	// maxStatements bounds the cache where statements are built at run time.
	maxStatements = 256
)

// SQLite numbers $N by first appearance, and ?N by N.
var placeholder = regexp.MustCompile(`\$(\d+)`)

// liteConn is an SQLite connection, for one goroutine at a time.
type liteConn struct {
	*sqlitefs.Conn
	statements map[string]*sqlite3.Stmt
}

func connectSQLite(fsys disk.FS, path, pragmas string) (*liteConn, error) {
	conn, err := sqlitefs.Open(fsys, path)
	if err != nil {
		return nil, liteError(err)
	}
	c := &liteConn{Conn: conn, statements: map[string]*sqlite3.Stmt{}}
	nowMicros := func(call sqlite3.Context, _ ...sqlite3.Value) { call.ResultInt64(time.Now().UnixMicro()) }
	// Or SQLite plans a statement anew for each value that is bound to its LIMIT.
	_, err = c.Config(sqlite3.DBCONFIG_ENABLE_QPSG, true)
	err = errors.Join(
		err,
		c.BusyTimeout(busyTimeout),
		c.CreateFunction("now_micros", 0, sqlite3.INNOCUOUS, nowMicros),
		c.Exec(pragmas),
	)
	if err != nil {
		return nil, errors.Join(liteError(err), c.close())
	}
	return c, nil
}

func (c *liteConn) forgetStatements() {
	for _, statement := range c.statements {
		_ = statement.Close() // only repeats the statement's last error
	}
	clear(c.statements)
}

func (c *liteConn) close() error {
	c.forgetStatements()
	return c.Close()
}

func (c *liteConn) bind(sql string, args Args) (*sqlite3.Stmt, error) {
	statement, ok := c.statements[sql]
	if !ok {
		if len(c.statements) == maxStatements {
			c.forgetStatements()
		}
		var err error
		statement, _, err = c.PrepareFlags(placeholder.ReplaceAllString(sql, "?$1"), sqlite3.PREPARE_PERSISTENT)
		if err != nil {
			return nil, err
		}
		c.statements[sql] = statement
	}
	for i, arg := range args {
		value, err := plain(arg)
		if err != nil {
			return nil, err
		}
		switch v := value.(type) {
		case int64:
			err = statement.BindInt64(i+1, v)
		case bool:
			err = statement.BindBool(i+1, v)
		case string:
			err = statement.BindText(i+1, v)
		case []byte:
			err = statement.BindBlob(i+1, v)
		default:
			err = statement.BindNull(i + 1)
		}
		if err != nil {
			return nil, err
		}
	}
	return statement, nil
}

func (c *liteConn) exec(sql string, args Args) error {
	statement, err := c.bind(sql, args)
	if err == nil {
		err = statement.Exec()
	}
	return liteError(err)
}

// query keeps the statement's failure apart from the error that each returns.
func (c *liteConn) query(sql string, args Args, each func(Record) error) (stopped, failed error) {
	statement, err := c.bind(sql, args)
	if err != nil {
		return nil, liteError(err)
	}
	for stopped == nil && statement.Step() {
		stopped = each(Record{liteRow{statement}})
	}
	if failed = statement.Err(); failed != nil {
		_ = statement.Reset() // repeats that error
		return nil, liteError(failed)
	}
	return stopped, liteError(statement.Reset())
}

// Query implements [Reader].
func (c *liteConn) Query(ctx context.Context, sql string, args Args, each func(Record) error) error {
	defer c.SetInterrupt(c.SetInterrupt(ctx))
	stopped, failed := c.query(sql, args, each)
	switch {
	case errors.Is(failed, sqlite3.INTERRUPT):
		return ctx.Err()
	case failed != nil:
		return failed
	}
	return stopped
}

// transact runs work in a transaction, and commits if it returns nil.
func (c *liteConn) transact(begin string, work func() error) error {
	err := c.exec(begin, nil)
	if err == nil {
		err = work()
	}
	if err == nil {
		err = c.exec("COMMIT", nil)
	}
	if err != nil {
		if !c.GetAutocommit() {
			_ = c.exec("ROLLBACK", nil) // in WAL mode it writes nothing, so cannot fail on the disk
		}
		c.DiscardUnsynced()
	}
	return err
}

func liteError(err error) error {
	if err == nil {
		return nil
	}
	var code sqlite3.ErrorCode
	errors.As(err, &code)
	switch code {
	case sqlite3.FULL:
		return fmt.Errorf("%w: %w", ErrFull, err)
	case sqlite3.IOERR, sqlite3.BUSY, sqlite3.CANTOPEN, sqlite3.READONLY, sqlite3.PROTOCOL:
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

type liteRow struct{ *sqlite3.Stmt }

func (r liteRow) count() int                        { return r.ColumnCount() }
func (r liteRow) isNull(column int) bool            { return r.ColumnType(column) == sqlite3.NULL }
func (r liteRow) integer(column int) (int64, error) { return r.ColumnInt64(column), nil }
func (r liteRow) raw(column int) []byte             { return r.ColumnRawBlob(column) }
