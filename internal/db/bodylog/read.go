package bodylog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/postern-relay/postern/internal/disk"
)

// Open returns a reader of a body, which is safe from [Log.Scrub] until closed.
func (l *Log) Open(extent, size int64) (io.ReadCloser, error) {
	span := Span{extent, size}
	file, release, err := l.borrow(span)
	if err != nil {
		return nil, err
	}
	return &reader{section: io.NewSectionReader(file, span.offset(), size), missing: size, close: sync.OnceFunc(release)}, nil
}

// borrow pins the span and opens its segment. All who use a segment at one
// time share one open file.
func (l *Log) borrow(span Span) (file disk.File, release func(), err error) {
	open := func() (disk.File, error) { return l.fsys.OpenFile(l.path(span.segment()), os.O_RDONLY, 0) }
	if !l.Writable() {
		file, err = open()
		return file, func() { file.Close() }, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	seg := l.segments[span.segment()]
	if seg == nil || covers(seg.erased, span.Extent) {
		return nil, nil, ErrErased
	}
	if seg.reading == nil {
		if seg.reading, err = open(); err != nil {
			return nil, nil, err
		}
	}
	seg.pinned[span]++
	return seg.reading, func() { l.unpin(seg, span, false) }, nil
}

// covers reports whether one of the spans, which are in order, holds extent.
func covers(spans []Span, extent int64) bool {
	i, exact := slices.BinarySearchFunc(spans, extent, func(s Span, extent int64) int { return cmp.Compare(s.Extent, extent) })
	return exact || i > 0 && extent < spans[i-1].end()
}

type reader struct {
	section *io.SectionReader
	missing int64
	close   func()
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.section.Read(p)
	if r.missing -= int64(n); errors.Is(err, io.EOF) && r.missing > 0 {
		err = fmt.Errorf("a body file is %d bytes short: %w", r.missing, io.ErrUnexpectedEOF)
	}
	return n, err
}

func (r *reader) Close() error {
	r.close()
	return nil
}
