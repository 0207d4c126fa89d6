package bodylog

import (
	"sync"

	"github.com/postern-relay/postern/internal/disk"
)

// An appender lets the writes that finish together share one sync.
type appender struct {
	file    disk.File
	syncDir func() error // nil once the file's name is durable

	mu      sync.Mutex
	idle    sync.Cond
	written int64 // writes finished
	synced  int64 // of those, how many are on disk
	syncing bool
	failure error // for good: a later sync would not report what this one lost
}

func newAppender(file disk.File, syncDir func() error) *appender {
	a := &appender{file: file, syncDir: syncDir}
	a.idle.L = &a.mu
	return a
}

func (a *appender) write(data []byte, offset int64) error {
	if _, err := a.file.WriteAt(data, offset); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.written++
	for mine := a.written; a.synced < mine; {
		switch {
		case a.failure != nil:
			return a.failure
		case a.syncing:
			a.idle.Wait()
		default:
			a.syncWritten()
		}
	}
	return nil
}

// syncWritten is called with the mutex held, and lets go of it meanwhile.
func (a *appender) syncWritten() {
	covered := a.written
	a.syncing = true
	a.mu.Unlock()
	err := a.file.Sync()
	if err == nil && a.syncDir != nil {
		err, a.syncDir = a.syncDir(), nil
	}
	a.mu.Lock()
	a.syncing, a.failure = false, err
	if err == nil {
		a.synced = covered
	}
	a.idle.Broadcast()
}
