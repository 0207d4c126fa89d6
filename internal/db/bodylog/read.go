package bodylog

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
)

// Open returns a reader of a body, which is safe from [Log.Scrub] until closed.
func (l *Log) Open(extent, size int64) (io.ReadCloser, error) {
	span := Span{extent, size}
	unpin, err := l.pin(span)
	if err != nil {
		return nil, err
	}
	file, err := l.fsys.OpenFile(l.path(span.segment()), os.O_RDONLY, 0)
	if err != nil {
		unpin()
		return nil, err
	}
	return &reader{
		section: io.NewSectionReader(file, span.offset(), size),
		missing: size,
		close: sync.OnceValue(func() error {
			unpin()
			return file.Close()
		}),
	}, nil
}

func (l *Log) pin(span Span) (unpin func(), err error) {
	if !l.Writable() {
		return func() {}, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	seg := l.segments[span.segment()]
	if seg == nil || covers(seg.erased, span.Extent) {
		return nil, ErrErased
	}
	seg.pinned[span]++
	return func() { l.unpin(seg, span, false) }, nil
}

// covers reports whether one of the spans, which are in order, holds extent.
func covers(spans []Span, extent int64) bool {
	i, exact := slices.BinarySearchFunc(spans, extent, func(s Span, extent int64) int { return cmp.Compare(s.Extent, extent) })
	return exact || i > 0 && extent < spans[i-1].end()
}

type reader struct {
	section *io.SectionReader
	missing int64
	close   func() error
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.section.Read(p)
	if r.missing -= int64(n); err == io.EOF && r.missing > 0 {
		err = fmt.Errorf("a body file is %d bytes short: %w", r.missing, io.ErrUnexpectedEOF)
	}
	return n, err
}

func (r *reader) Close() error { return r.close() }
