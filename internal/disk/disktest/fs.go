// Package disktest simulates a disk that can lose power, fail and fill up.
package disktest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/postern-relay/postern/internal/disk"
)

// Op is a call that changes the disk.
type Op struct {
	Kind Kind
	Path string
}

// Kind is the sort of an [Op].
type Kind string

// The kinds of [Op].
const (
	Create   Kind = "create"
	Write    Kind = "write"
	Truncate Kind = "truncate"
	Sync     Kind = "sync"
	Rename   Kind = "rename"
	Remove   Kind = "remove"
	Mkdir    Kind = "mkdir"
	SyncDir  Kind = "sync directory"
)

// ErrSkip from an interceptor makes a Sync or SyncDir succeed without
// syncing. It shows that a power-cut test is able to fail.
var ErrSkip = errors.New("skip this sync")

// FS is a [disk.FS] in memory, safe for concurrent use.
type FS struct {
	mu        sync.Mutex
	root      *node
	unsynced  []change       // to names, oldest first
	locks     map[string]int // shared holders, or -1 for an exclusive one
	capacity  int64
	intercept func(Op) error
}

// New returns an empty disk of unlimited size.
func New() *FS {
	return &FS{root: newDirectory(0o755), locks: map[string]int{}, capacity: math.MaxInt64}
}

// Intercept has hook called before every [Op]. An error from it fails the
// call, which then has no effect. The hook may use the FS, such as to call
// [FS.AfterPowerCut]. A nil hook ends the interception.
func (m *FS) Intercept(hook func(Op) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.intercept = hook
}

// SetCapacity makes writes fail with ENOSPC once files hold that many bytes.
func (m *FS) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// perform runs an Op, under the lock, unless the interceptor objects.
func (m *FS) perform(kind Kind, name string, do func() error) error {
	m.mu.Lock()
	hook := m.intercept
	m.mu.Unlock()
	var err error
	if hook != nil {
		err = hook(Op{kind, name})
	}
	if errors.Is(err, ErrSkip) {
		return nil
	}
	if err == nil {
		m.mu.Lock()
		err = do()
		m.mu.Unlock()
	}
	if err != nil {
		return &fs.PathError{Op: string(kind), Path: name, Err: err}
	}
	return nil
}

// find returns the named node, if it exists, and where its name belongs.
func (m *FS) find(name string) (found *node, at entry, err error) {
	found = m.root
	for part := range strings.SplitSeq(path.Clean("/"+filepath.ToSlash(name)), "/") {
		switch {
		case part == "":
		case found == nil:
			return nil, entry{}, fs.ErrNotExist
		case !found.mode.IsDir():
			return nil, entry{}, syscall.ENOTDIR
		default:
			at = entry{dir: found, name: part}
			found = found.names[part]
		}
	}
	return found, at, nil
}

func (m *FS) existing(name string) (*node, entry, error) {
	found, at, err := m.find(name)
	if err == nil && found == nil {
		err = fs.ErrNotExist
	}
	return found, at, err
}

func (m *FS) create(kind Kind, name string, fresh *node) error {
	return m.perform(kind, name, func() error {
		found, at, err := m.find(name)
		if err != nil {
			return err
		}
		if found != nil {
			return fs.ErrExist
		}
		at.node = fresh
		m.changeNames(at)
		return nil
	})
}

// OpenFile implements [disk.FS].
func (m *FS) OpenFile(name string, flag int, perm fs.FileMode) (disk.File, error) {
	if _, err := m.Stat(name); flag&os.O_CREATE != 0 && (err != nil || flag&os.O_EXCL != 0) {
		err := m.create(Create, name, &node{mode: perm})
		if err != nil && (flag&os.O_EXCL != 0 || !errors.Is(err, fs.ErrExist)) {
			return nil, err
		}
	}
	m.mu.Lock()
	found, _, err := m.existing(name)
	m.mu.Unlock()
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	f := &file{fs: m, node: found, name: name, flag: flag}
	if flag&os.O_TRUNC != 0 {
		if err := f.Truncate(0); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Mkdir implements [disk.FS].
func (m *FS) Mkdir(name string, perm fs.FileMode) error {
	return m.create(Mkdir, name, newDirectory(perm))
}

// Rename implements [disk.FS].
func (m *FS) Rename(from, to string) error {
	return m.perform(Rename, to, func() error {
		moved, source, err := m.existing(from)
		if err != nil {
			return err
		}
		replaced, target, err := m.find(to)
		if err != nil {
			return err
		}
		if replaced != nil && replaced.mode.IsDir() {
			return fs.ErrExist
		}
		target.node = moved
		m.changeNames(source, target)
		return nil
	})
}

// Remove implements [disk.FS].
func (m *FS) Remove(name string) error {
	return m.perform(Remove, name, func() error {
		found, at, err := m.existing(name)
		if err != nil {
			return err
		}
		if len(found.names) > 0 || found == m.root {
			return syscall.ENOTEMPTY
		}
		m.changeNames(at)
		return nil
	})
}

// SyncDir implements [disk.FS].
func (m *FS) SyncDir(name string) error {
	return m.perform(SyncDir, name, func() error {
		dir, _, err := m.existing(name)
		if err == nil {
			m.syncNames(dir)
		}
		return err
	})
}

// ReadDir implements [disk.FS].
func (m *FS) ReadDir(name string) ([]fs.DirEntry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir, _, err := m.existing(name)
	if err == nil && !dir.mode.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read directory", Path: name, Err: err}
	}
	var entries []fs.DirEntry
	for _, child := range slices.Sorted(maps.Keys(dir.names)) {
		entries = append(entries, fs.FileInfoToDirEntry(dir.names[child].info(child)))
	}
	return entries, nil
}

// Stat implements [disk.FS].
func (m *FS) Stat(name string) (fs.FileInfo, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, _, err := m.existing(name)
	if err != nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return found.info(name), nil
}

// Free implements [disk.FS].
func (m *FS) Free(string) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return max(m.capacity-m.root.size(), 0), nil
}

// TryLock implements [disk.FS].
func (m *FS) TryLock(name string, mode disk.LockMode) (io.Closer, error) {
	if _, err := m.OpenFile(name, os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	name = filepath.Clean(name)
	m.mu.Lock()
	defer m.mu.Unlock()
	weight := 1
	if mode == disk.Exclusive {
		weight = -1
	}
	if holders := m.locks[name]; holders < 0 || holders > 0 && mode == disk.Exclusive {
		return nil, &fs.PathError{Op: "lock", Path: name, Err: disk.ErrLocked}
	}
	m.locks[name] += weight
	return unlocker(sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.locks[name] -= weight
	})), nil
}

type unlocker func()

func (unlock unlocker) Close() error {
	unlock()
	return nil
}
