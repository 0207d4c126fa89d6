// Package bodylog keeps large bodies in append-only segment files.
//
// A segment holds nothing but bodies, each starting on a block boundary. A
// body is named by its extent: the segment's number times 2³² plus its offset.
// Which extents are in use is for the database to know; [Log.Scrub] erases
// the rest, so a crash needs no recovery here.
package bodylog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/postern-relay/postern/internal/disk"
)

const (
	segmentSize = 64 << 20
	blockSize   = 4096 // so that erasing a body frees whole blocks and touches no neighbour
	offsetBits  = 32
	suffix      = ".log"
)

// ErrErased reports a body that is no longer there.
var ErrErased = errors.New("the body has been erased")

// A Span is a body's place.
type Span struct{ Extent, Size int64 }

func (s Span) segment() int64 { return s.Extent >> offsetBits }
func (s Span) offset() int64  { return s.Extent & (1<<offsetBits - 1) }
func (s Span) end() int64     { return s.Extent + wholeBlocks(s.Size) }

func wholeBlocks(size int64) int64 { return (size + blockSize - 1) / blockSize * blockSize }

// Log is a directory of segments. It is safe for concurrent use.
type Log struct {
	fsys      disk.FS
	dir       string
	wantScrub func()

	mu       sync.Mutex
	segments map[int64]*segment // nil if the log is read-only
	active   *segment           // takes the next body, if not nil
	last     int64              // the highest segment number
}

type segment struct {
	number     int64
	unfinished bool // the last erasing failed; only Scrub touches this

	// Guarded by the Log's mutex.
	size      int64
	pinned    map[Span]int // being written, committed or read
	erased    []Span       // in order
	changed   bool         // may hold something to erase
	appending int
	appender  *appender // nil once the segment takes no more bodies
	reading   disk.File // nil while nothing is pinned
}

// ReadOnly returns a Log for reading beside the process that has it open.
func ReadOnly(fsys disk.FS, dir string) *Log { return &Log{fsys: fsys, dir: dir} }

// Open opens the log for its one writer. It calls wantScrub, which must not
// block, whenever [Log.Scrub] may have something to do.
func Open(fsys disk.FS, dir string, wantScrub func()) (*Log, error) {
	if err := disk.MkdirAll(fsys, dir); err != nil {
		return nil, err
	}
	entries, err := fsys.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{fsys: fsys, dir: dir, wantScrub: wantScrub, segments: map[int64]*segment{}}
	for _, entry := range entries {
		number, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), suffix), 16, offsetBits)
		if err != nil || entry.Name() != filepath.Base(l.path(number)) {
			continue // not ours
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		l.segments[number] = &segment{number: number, size: wholeBlocks(info.Size()), pinned: map[Span]int{}, changed: true}
		l.last = max(l.last, number)
	}
	return l, nil
}

// Writable reports whether [Log.Append] may be called.
func (l *Log) Writable() bool { return l.segments != nil }

// Close closes the log. No Append may be running.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retire(l.active)
	return nil
}

func (l *Log) path(number int64) string {
	return filepath.Join(l.dir, fmt.Sprintf("%08x%s", number, suffix))
}

// Append writes data and returns once it is on disk. The body is safe from
// [Log.Scrub] until release is called.
func (l *Log) Append(data []byte) (extent int64, release func(), err error) {
	seg, out, span, err := l.reserve(int64(len(data)))
	if err != nil {
		return 0, nil, err
	}
	err = out.write(data, span.offset())

	l.mu.Lock()
	if seg.appending--; err != nil || seg != l.active {
		l.retire(seg)
	}
	l.mu.Unlock()

	release = sync.OnceFunc(func() { l.unpin(seg, span, true) })
	if err != nil {
		release()
		return 0, nil, err
	}
	return span.Extent, release, nil
}

func (l *Log) reserve(size int64) (*segment, *appender, Span, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.active == nil || l.active.size >= segmentSize {
		l.retire(l.active)
		l.last++
		file, err := l.fsys.OpenFile(l.path(l.last), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return nil, nil, Span{}, err
		}
		out := newAppender(file, func() error { return l.fsys.SyncDir(l.dir) })
		l.active = &segment{number: l.last, pinned: map[Span]int{}, appender: out}
		l.segments[l.last] = l.active
	}
	seg := l.active
	span := Span{seg.number<<offsetBits + seg.size, size}
	seg.size += wholeBlocks(size)
	seg.pinned[span]++
	seg.appending++
	return seg, seg.appender, span, nil
}

// retire has the segment take no more bodies, and closes it after the last.
func (l *Log) retire(seg *segment) {
	if seg == l.active {
		l.active = nil
	}
	if seg != nil && seg.appending == 0 && seg.appender != nil {
		_ = seg.appender.file.Close() // whatever was acknowledged has been synced
		seg.appender = nil
	}
}

func (l *Log) unpin(seg *segment, span Span, maybeUnreferenced bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if seg.pinned[span]--; seg.pinned[span] == 0 {
		delete(seg.pinned, span)
	}
	if len(seg.pinned) == 0 && seg.reading != nil {
		seg.reading.Close()
		seg.reading = nil
	}
	if maybeUnreferenced {
		seg.changed = true
		l.wantScrub()
	}
}
