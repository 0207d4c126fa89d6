package store

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/search"
)

// The search index of an app is a row of segments, which [Messages.Index] makes
// from the backlog and [Messages.Reindex] clears of erased messages. A search
// reads the messages themselves down to the oldest in the backlog, so it is
// complete however far behind the index is.

// segmentWeight is how many ordinary messages make a segment.
const segmentWeight = 4096

// indexLock is held to write a segment, and to erase a message.
func indexLock(app uuid.UUID) db.Lock { return db.Row("search", app[:]) }

func addToBacklog(tx *db.Tx, app uuid.UUID, id mail.ID, weight int64) {
	tx.Exec(`INSERT INTO search_backlog (app, tick, message, weight) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		db.Args{app[:], mail.TickOf(id), id[:], weight})
}

// segmentOfTick finds the segment of app $1 that covers tick $2.
const segmentOfTick = `SELECT upto FROM search_segments WHERE app = $1 AND upto >= $2 ORDER BY upto LIMIT 1`

func unindex(tx *db.Tx, app uuid.UUID, id mail.ID) {
	tx.Exec(`DELETE FROM search_backlog WHERE app = $1 AND tick = $2 AND message = $3`, messageKey(app, id))
	tx.Exec(`UPDATE search_segments SET stale = TRUE WHERE app = $1 AND NOT stale AND upto = (`+segmentOfTick+`)`,
		db.Args{app, mail.TickOf(id)})
}

// oldestInBacklog returns the highest tick if the backlog is empty.
func (s Messages) oldestInBacklog(ctx context.Context, app uuid.UUID) (mail.Tick, error) {
	oldest := mail.Tick(math.MaxInt64)
	_, err := s.db.Get(ctx, `SELECT tick FROM search_backlog WHERE app = $1 ORDER BY tick LIMIT 1`, db.Args{app}, &oldest)
	return oldest, err
}

// Index writes one segment, if the app's backlog calls for one, and reports whether it did.
func (s Messages) Index(ctx context.Context, app uuid.UUID) (wrote bool, err error) {
	var oldest, upto mail.Tick
	var weight int64
	_, err = s.db.Get(ctx, `SELECT min(tick), max(tick), CAST(sum(weight) AS BIGINT)
		FROM (SELECT tick, weight FROM search_backlog WHERE app = $1 ORDER BY tick LIMIT $2) AS oldest`,
		db.Args{app, segmentWeight}, &oldest, &upto, &weight)
	if err != nil || weight == 0 {
		return false, err
	}
	// A message that committed after later ones belongs in their segment.
	late, err := s.db.Get(ctx, segmentOfTick, db.Args{app, oldest}, &upto)
	if err != nil || !late && weight < segmentWeight {
		return false, err
	}
	if !late && weight > 2*segmentWeight {
		_, err = s.db.Get(ctx, `SELECT tick FROM (SELECT tick, sum(weight) OVER (ORDER BY tick) AS total
			FROM search_backlog WHERE app = $1 AND tick <= $2) AS running WHERE total >= $3 ORDER BY tick LIMIT 1`,
			db.Args{app, upto, segmentWeight}, &upto)
		if err != nil {
			return false, err
		}
	}
	return true, s.writeSegment(ctx, app, upto)
}

// Reindex writes anew each segment, of any app, that has lost a message.
func (s Messages) Reindex(ctx context.Context) error {
	type segment struct {
		app  uuid.UUID
		upto mail.Tick
	}
	var stale []segment
	err := s.db.Query(ctx, `SELECT app, upto FROM search_segments WHERE stale`, nil, func(row db.Record) error {
		stale = append(stale, segment{})
		return row.Scan(&stale[len(stale)-1].app, &stale[len(stale)-1].upto)
	})
	for i := 0; err == nil && i < len(stale); i++ {
		err = s.writeSegment(ctx, stale[i].app, stale[i].upto)
	}
	return err
}

// writeSegment builds the segment that ends at upto, outside any transaction, and stores it.
func (s Messages) writeSegment(ctx context.Context, app uuid.UUID, upto mail.Tick) error {
	var after mail.Tick
	if _, err := s.db.Get(ctx, `SELECT upto FROM search_segments WHERE app = $1 AND upto < $2 ORDER BY upto DESC LIMIT 1`,
		db.Args{app, upto}, &after); err != nil {
		return err
	}
	const covered = ` WHERE app = $1 AND tick > $2 AND tick <= $3`
	span := db.Args{app, after, upto}
	var segment search.Segment
	var built []mail.ID
	err := s.db.Query(ctx, `SELECT id, subject, sender, recipients, others FROM messages`+covered+` ORDER BY tick, id`, span, func(row db.Record) error {
		var id mail.ID
		var text messageText
		err := row.Scan(&id, &text.subject, &text.sender, &text.recipients, &text.others)
		built = append(built, id)
		segment.Add(mail.TickOf(id), text.String())
		return err
	})
	if err != nil {
		return err
	}
	pages := segment.Pages()

	return s.db.Write(ctx, []db.Lock{indexLock(app)}, func(tx *db.Tx) error {
		next := upto
		if _, err := tx.Get(segmentOfTick, db.Args{app, after + 1}, &next); err != nil || next != upto {
			return err // another node has drawn the bounds elsewhere
		}
		// In this order, a message that commits meanwhile is either seen or keeps its place in the backlog.
		tx.Exec(`DELETE FROM search_backlog`+covered, span)
		present := make([]mail.ID, 0, len(built))
		err := tx.Query(`SELECT id FROM messages`+covered+` ORDER BY tick, id`, span, func(row db.Record) error {
			present = append(present, mail.ID{})
			return row.Scan(&present[len(present)-1])
		})
		if err != nil {
			return err
		}
		stale := !slices.Equal(present, built)
		if stale {
			for _, id := range missingFrom(built, present) {
				addToBacklog(tx, app, id, 1)
			}
		}
		tx.Exec(`DELETE FROM search_segments WHERE app = $1 AND upto = $2`, db.Args{app, upto})
		tx.Exec(`DELETE FROM search_pages WHERE app = $1 AND segment = $2`, db.Args{app, upto})
		if len(present) > 0 {
			tx.Exec(`INSERT INTO search_segments (app, upto, stale) VALUES ($1, $2, $3)`, db.Args{app, upto, stale})
			for _, page := range pages {
				tx.Exec(`INSERT INTO search_pages (app, segment, last_word, words) VALUES ($1, $2, $3, $4)`,
					db.Args{app[:], upto, page.LastWord, page.Data})
			}
		}
		return nil
	})
}

// missingFrom returns the ids that sorted lacks.
func missingFrom(sorted, ids []mail.ID) []mail.ID {
	return slices.DeleteFunc(slices.Clone(ids), func(id mail.ID) bool {
		_, found := slices.BinarySearchFunc(sorted, id, func(a, b mail.ID) int { return bytes.Compare(a[:], b[:]) })
		return found
	})
}
