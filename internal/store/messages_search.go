package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/search"
)

const (
	// selectPages finds the pages of segment $2 that [search.Span] calls for.
	selectPages = `SELECT words FROM search_pages WHERE app = $1 AND segment = $2 AND last_word >= $3 AND last_word <= coalesce(
		(SELECT last_word FROM search_pages WHERE app = $1 AND segment = $2 AND last_word >= $4 ORDER BY last_word LIMIT 1), $4)`

	// fetchTicks is how many hits are looked up at once.
	fetchTicks = 64
)

// searchSegments goes on through the index, from the tick newest down.
func (l *listing) searchSegments(ctx context.Context, newest mail.Tick) error {
	var segments []mail.Tick
	err := l.db.Query(ctx, `SELECT upto FROM search_segments WHERE app = $1 ORDER BY upto`, db.Args{l.app}, collectTicks(&segments))
	covering, _ := slices.BinarySearch(segments, newest)
	for i := min(covering, len(segments)-1); i >= 0 && err == nil && !l.full(); i-- {
		var hits []mail.Tick
		if hits, err = l.hitsIn(ctx, segments[i]); err != nil {
			break
		}
		wanted, _ := slices.BinarySearch(hits, newest+1)
		if hits, err = l.withStatus(ctx, hits[:wanted]); err == nil {
			err = l.fetch(ctx, hits)
		}
	}
	return err
}

// hitsIn returns, in order, the ticks in a segment that have all the prefixes.
func (l *listing) hitsIn(ctx context.Context, segment mail.Tick) (hits []mail.Tick, err error) {
	for i, prefix := range l.prefixes {
		var ticks []mail.Tick
		low, high := search.Span(prefix)
		err := l.db.Query(ctx, selectPages, db.Args{l.app[:], segment, low, high}, func(row db.Record) (err error) {
			var page []byte
			if err = row.Scan(&page); err == nil {
				ticks, err = search.AppendTicks(ticks, page, prefix)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		slices.Sort(ticks)
		if ticks = slices.Compact(ticks); i > 0 {
			ticks = intersect(hits, ticks)
		}
		if hits = ticks; len(hits) == 0 {
			// What ruled out this segment is the likeliest to rule out the next.
			copy(l.prefixes[1:], l.prefixes[:i])
			l.prefixes[0] = prefix
			break
		}
	}
	return hits, nil
}

// withStatus drops the hits of another status, if that is less work than
// looking each up: that is, if fewer messages among them have the status.
func (l *listing) withStatus(ctx context.Context, hits []mail.Tick) ([]mail.Tick, error) {
	if l.status == "" || len(hits) <= fetchTicks {
		return hits, nil
	}
	var ticks []mail.Tick
	err := l.db.Query(ctx, `SELECT tick FROM messages WHERE app = $1 AND (status, tick) >= ($2, $3) AND (status, tick) <= ($2, $4)
		ORDER BY status, tick LIMIT $5`, db.Args{l.app, l.status, hits[0], hits[len(hits)-1], len(hits)}, collectTicks(&ticks))
	if err != nil || len(ticks) == len(hits) {
		return hits, err
	}
	return intersect(hits, ticks), nil
}

// fetch considers the messages in the given ticks, last first.
func (l *listing) fetch(ctx context.Context, ticks []mail.Tick) error {
	for len(ticks) > 0 && !l.full() {
		split := max(0, len(ticks)-fetchTicks)
		sql, args := selectSummaries+` AND id < $2`, db.Args{l.app, l.before}
		if l.status != "" {
			sql, args = sql+` AND status = $3`, append(args, l.status)
		}
		var list strings.Builder
		for _, tick := range ticks[split:] {
			args = append(args, tick)
			fmt.Fprintf(&list, ",$%d", len(args))
		}
		if err := l.db.Query(ctx, sql+` AND tick IN (`+list.String()[1:]+`) ORDER BY tick DESC, id DESC`, args, l.consider); err != nil {
			return err
		}
		ticks = ticks[:split]
	}
	return nil
}

func collectTicks(ticks *[]mail.Tick) func(db.Record) error {
	return func(row db.Record) error {
		*ticks = append(*ticks, 0)
		return row.Scan(&(*ticks)[len(*ticks)-1])
	}
}

// intersect keeps those of ticks that others has too. Both are in order.
func intersect(ticks, others []mail.Tick) []mail.Tick {
	return slices.DeleteFunc(ticks, func(tick mail.Tick) bool {
		for len(others) > 0 && others[0] < tick {
			others = others[1:]
		}
		return len(others) == 0 || others[0] != tick
	})
}
