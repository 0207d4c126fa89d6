package db

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/postern-relay/postern/internal/db/bodylog"
)

const (
	// eraseDelay is how long deleted data may stay in the files. Erasing in
	// rounds lets it go mostly by whole segments.
	eraseDelay = 5 * time.Second

	// checkpointPages is how far the write-ahead log grows between checkpoints.
	checkpointPages = 16000

	// checkpointPatience is how long writes may stand still for a slow reader.
	checkpointPatience = 100 * time.Millisecond
)

// upkeep erases deleted data from the write-ahead log and the body log.
type upkeep struct {
	due         chan struct{}
	running     sync.WaitGroup
	bodyQueries []string // each lists one table's extents in a range
}

type walState struct {
	pages   int
	triedAt int // pages when a checkpoint last failed
}

func (u *upkeep) request() {
	select {
	case u.due <- struct{}{}:
	default:
	}
}

func (s *sqlite) startUpkeep(ctx context.Context) error {
	s.writer.WALHook(func(_ *sqlite3.Conn, _ string, pages int) error {
		s.wal.pages = pages
		return nil
	})
	if err := s.watchBodyTables(ctx); err != nil {
		return err
	}
	// A killed process may have left a commit that is readable but not synced.
	// A checkpoint syncs the log first, so one that cannot finish will do.
	if err := s.checkpoint(sqlite3.CHECKPOINT_TRUNCATE); errors.Is(err, sqlite3.IOERR) {
		return err
	}
	s.upkeep.request()
	s.upkeep.running.Go(s.eraseWhenDue)
	return nil
}

// watchBodyTables learns of every extent that a statement lets go.
func (s *sqlite) watchBodyTables(ctx context.Context) error {
	tables, err := listTables(ctx, s.writer, false)
	if err != nil {
		return err
	}
	err = s.writer.CreateFunction("free_extent", 1, sqlite3.INNOCUOUS, func(_ sqlite3.Context, arg ...sqlite3.Value) {
		s.freed = append(s.freed, arg[0].Int64())
	})
	for _, table := range tables {
		if err != nil || !table.holdsBodies() {
			continue
		}
		s.upkeep.bodyQueries = append(s.upkeep.bodyQueries,
			`SELECT extent, size FROM `+table.Name+` WHERE extent >= $1 AND extent < $2`)
		err = s.writer.Exec(fmt.Sprintf(`
			CREATE TEMP TRIGGER %[1]s_body_deleted AFTER DELETE ON %[1]s
			WHEN old.extent IS NOT NULL BEGIN SELECT free_extent(old.extent); END;
			CREATE TEMP TRIGGER %[1]s_body_replaced AFTER UPDATE OF extent ON %[1]s
			WHEN old.extent IS NOT NULL BEGIN SELECT free_extent(old.extent); END`, table.Name))
	}
	return err
}

func (s *sqlite) eraseWhenDue() {
	for stopping := false; !stopping; {
		select {
		case <-s.upkeep.due:
		case <-s.closed:
			if len(s.upkeep.due) == 0 {
				return
			}
		}
		select {
		case <-time.After(eraseDelay):
		case <-s.closed:
			stopping = true // after a last round: a stopped server erases nothing
		}
		if err := s.erase(); err != nil {
			s.upkeep.request()
			if !errors.Is(err, sqlite3.BUSY) { // as it is throughout a backup
				s.options.Log.Warn("deleted data could not be erased yet", "error", err)
			}
		}
	}
}

// erase finds the bodies that no row names, and only then empties the
// write-ahead log. That succeeds only if no process still reads an older
// state, and it rules out that a commit which failed turns up after a crash:
// so nothing can name those bodies again.
func (s *sqlite) erase() error {
	return s.bodies.Scrub(s.referenced, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.checkpoint(sqlite3.CHECKPOINT_TRUNCATE)
	})
}

func (s *sqlite) referenced(from, to int64) (spans []bodylog.Span, err error) {
	s.mu.Lock() // the writer's cache has these pages, and readers may all be busy or closed
	defer s.mu.Unlock()
	for _, sql := range s.upkeep.bodyQueries {
		err = errors.Join(err, s.writer.Query(context.Background(), sql, Args{from, to}, func(r Record) error {
			spans = append(spans, bodylog.Span{})
			return r.Scan(&spans[len(spans)-1].Extent, &spans[len(spans)-1].Size)
		}))
	}
	return spans, err
}

// limitWAL starts the write-ahead log over once it is long. SQLite's own
// checkpoints never wait for readers, so under steady reading it would only grow.
func (s *sqlite) limitWAL() {
	if s.wal.pages >= s.wal.triedAt+checkpointPages && s.checkpoint(sqlite3.CHECKPOINT_RESTART) != nil {
		s.wal.triedAt = s.wal.pages
	}
}

func (s *sqlite) checkpoint(mode sqlite3.CheckpointMode) error {
	err := s.writer.BusyTimeout(checkpointPatience)
	if err == nil {
		_, _, err = s.writer.WALCheckpoint("main", mode)
	}
	if err == nil {
		s.wal = walState{}
	}
	return errors.Join(liteError(err), s.writer.BusyTimeout(busyTimeout))
}
