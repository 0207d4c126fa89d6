package bodylog

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// Unreferenced notes extents that rows have stopped naming.
func (l *Log) Unreferenced(extents []int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, extent := range extents {
		if seg := l.segments[extent>>offsetBits]; seg != nil {
			seg.changed = true
		}
	}
}

// A survey is what one scrub knows of a segment.
type survey struct {
	seg   *segment
	whole Span
	held  []Span // pinned when the scrub began
	free  []Span // named by no row
}

// Scrub erases the bodies that are neither pinned nor referenced. It asks
// referenced for the bodies in a range of extents, then calls settle, and
// erases only if that succeeds. One Scrub may run at a time.
func (l *Log) Scrub(referenced func(from, to int64) ([]Span, error), settle func() error) (err error) {
	// Pins are noted before rows are read: a body that is between the two,
	// committed and then released, shows in one of them.
	surveys := l.changedSegments()
	defer func() {
		if err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			for _, s := range surveys {
				s.seg.changed = true
			}
		}
	}()
	for _, s := range surveys {
		live, err := referenced(s.whole.Extent, s.whole.end())
		if err != nil {
			return err
		}
		s.free = subtract([]Span{s.whole}, live)
	}
	if err := settle(); err != nil {
		return err
	}
	for _, s := range surveys {
		err = errors.Join(err, l.erase(s))
	}
	return err
}

func (l *Log) changedSegments() (surveys []*survey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		if seg.changed {
			seg.changed = false
			whole := Span{seg.number << offsetBits, seg.size}
			surveys = append(surveys, &survey{seg: seg, whole: whole, held: slices.Collect(maps.Keys(seg.pinned))})
		}
	}
	return surveys
}

func (l *Log) erase(s *survey) error {
	seg := s.seg
	l.mu.Lock()
	free := subtract(s.free, slices.AppendSeq(s.held, maps.Keys(seg.pinned)))
	if !slices.Equal(free, s.free) { // a pin is in the way, and soon will not be
		seg.changed = true
		l.wantScrub()
	}
	empty := seg.size == s.whole.Size && len(subtract([]Span{s.whole}, free)) == 0
	if empty {
		l.retire(seg)
	}
	before := seg.erased
	seg.erased = free // before the bytes go, so that no reader gets zeros
	l.mu.Unlock()

	if empty {
		return l.remove(seg)
	}
	if seg.unfinished {
		before = nil
	}
	err := l.punch(seg, subtract(free, before))
	seg.unfinished = err != nil
	return err
}

func (l *Log) remove(seg *segment) error {
	if err := l.fsys.Remove(l.path(seg.number)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.segments, seg.number)
	return nil
}

// punch needs no sync: after a crash every segment is scrubbed again.
func (l *Log) punch(seg *segment, spans []Span) error {
	if len(spans) == 0 {
		return nil
	}
	file, err := l.fsys.OpenFile(l.path(seg.number), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for _, span := range spans {
		if err == nil {
			err = file.Erase(span.offset(), span.Size)
		}
	}
	return errors.Join(err, file.Close())
}

// subtract returns the blocks of spans, which are in order, that no hole covers.
func subtract(spans, holes []Span) (rest []Span) {
	holes = slices.SortedFunc(slices.Values(holes), func(a, b Span) int { return cmp.Compare(a.Extent, b.Extent) })
	for _, span := range spans {
		for len(holes) > 0 && holes[0].end() <= span.Extent {
			holes = holes[1:]
		}
		from := span.Extent
		for _, hole := range holes {
			if hole.Extent >= span.end() {
				break
			}
			if hole.Extent > from {
				rest = append(rest, Span{from, hole.Extent - from})
			}
			from = max(from, hole.end())
		}
		if from < span.end() {
			rest = append(rest, Span{from, span.end() - from})
		}
	}
	return rest
}
