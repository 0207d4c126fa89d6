// Package inbox is the one way in which received files and folders reach the
// disk. Whatever names the sender chose, nothing is written outside the
// receiver's folder or over anything in it, and only plain files and folders
// are made.
//
// A transfer grows in a hidden staging folder, where no name is the sender's:
//
//	.postern-<key>.part/
//		entries   the sender's paths, in order
//		0, 1, …   the content of each entry
//		result    the name chosen for the whole, saved before it is used
//
// [Transfer.Finish] moves every entry into its parent and then entry 0 into
// the folder. Each move is atomic and is its own record of progress, so any
// step may be repeated after a crash.
package inbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/postern-relay/postern/internal/disk"
)

const (
	stagingPrefix = ".postern-"
	maxUnsynced   = 64 // files held open
)

// ErrLost reports that something else removed part of an unfinished transfer.
var ErrLost = errors.New("the partly received file is gone")

// An Entry is a file or folder of a transfer.
type Entry struct {
	// Path is the sender's name for entry 0. For the others, which entry 0
	// holds, it is the way from there, with slashes. Parents come first.
	Path string
	Dir  bool
}

// A Transfer is one file or folder on its way in. It is not safe for
// concurrent use.
type Transfer struct {
	folder  *os.Root
	name    string // of staging, in folder
	staging *os.Root
	journal *journal

	file      *os.File // of entry fileIndex, the last one written
	fileIndex int
	unsynced  []*os.File // the files before it
	newNames  bool       // staging has changed since it was synced
}

// Open begins or resumes the transfer called key, into the folder dir, which
// is created if need be. The key is the caller's, and goes into a file name.
func Open(dir, key string) (*Transfer, error) {
	if err := disk.MkdirAll(disk.OS{}, dir); err != nil {
		return nil, err
	}
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	t := &Transfer{folder: folder, name: stagingPrefix + key + ".part", newNames: true}
	if err := t.openStaging(); err != nil {
		return nil, errors.Join(fmt.Errorf("receive into %s: %w", dir, err), t.Close())
	}
	return t, nil
}

func (t *Transfer) openStaging() (err error) {
	if err := t.folder.Mkdir(t.name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := syncDir(t.folder); err != nil {
		return err
	}
	if t.staging, err = t.folder.OpenRoot(t.name); err != nil {
		return err
	}
	t.journal, err = openJournal(t.staging)
	return err
}

// Add makes e the transfer's entry n, counting from 0. Adding an entry again
// keeps what was written to it.
func (t *Transfer) Add(n int, e Entry) error {
	if n > t.journal.count {
		return ErrLost
	}
	if err := t.create(n, e.Dir); err != nil {
		return err
	}
	t.newNames = true
	if n < t.journal.count {
		return nil
	}
	return t.journal.add(e)
}

func (t *Transfer) create(n int, dir bool) error {
	if !dir {
		return t.use(n, os.O_CREATE)
	}
	if err := t.staging.Mkdir(strconv.Itoa(n), 0o777); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// use makes entry n the open file.
func (t *Transfer) use(n, flag int) (err error) {
	if t.file != nil && t.fileIndex == n {
		return nil
	}
	if err := t.finishFile(); err != nil {
		return err
	}
	t.fileIndex = n
	t.file, err = t.staging.OpenFile(strconv.Itoa(n), os.O_WRONLY|flag, 0o666)
	return lost(err)
}

// finishFile puts the open file by, to be synced with others.
func (t *Transfer) finishFile() error {
	if t.file != nil {
		t.unsynced, t.file = append(t.unsynced, t.file), nil
	}
	if len(t.unsynced) < maxUnsynced {
		return nil
	}
	return t.syncFinished()
}

// syncFinished syncs files all at once, so that they share the disk's flushes.
func (t *Transfer) syncFinished() error {
	var syncs errgroup.Group
	for _, file := range t.unsynced {
		syncs.Go(func() error { return errors.Join(disk.OSFile{File: file}.Sync(), file.Close()) })
	}
	t.unsynced = nil
	return syncs.Wait()
}

// WriteAt writes p to the file that is entry n, at offset.
func (t *Transfer) WriteAt(n int, p []byte, offset int64) error {
	if err := t.use(n, 0); err != nil {
		return err
	}
	_, err := t.file.WriteAt(p, offset)
	return err
}

// Size returns the length of the file that is entry n.
func (t *Transfer) Size(n int) (int64, error) {
	info, err := t.staging.Stat(strconv.Itoa(n))
	if err != nil {
		return 0, lost(err)
	}
	return info.Size(), nil
}

// Free returns how many more bytes the folder's volume can take.
func (t *Transfer) Free() (int64, error) { return disk.OS{}.Free(t.folder.Name()) }

// Sync makes all that was added and written so far survive a power cut.
func (t *Transfer) Sync() error {
	if err := t.syncFinished(); err != nil {
		return err
	}
	if t.file != nil {
		if err := (disk.OSFile{File: t.file}).Sync(); err != nil {
			return err
		}
	}
	if !t.newNames {
		return nil
	}
	if err := errors.Join(t.journal.file.Sync(), syncDir(t.staging)); err != nil {
		return err
	}
	t.newNames = false
	return nil
}

// Close releases the transfer, which can be opened again.
func (t *Transfer) Close() error {
	return errors.Join(t.closeStaging(), t.folder.Close())
}

// Remove closes the transfer and deletes what is left of it. After
// [Transfer.Finish] that is only the record of its name.
func (t *Transfer) Remove() error {
	return errors.Join(t.closeStaging(), t.folder.RemoveAll(t.name), t.folder.Close())
}

func (t *Transfer) closeStaging() (err error) {
	if t.file != nil {
		err = t.file.Close()
	}
	for _, file := range t.unsynced {
		err = errors.Join(err, file.Close())
	}
	if t.journal != nil {
		err = errors.Join(err, t.journal.file.Close())
	}
	if t.staging != nil {
		err = errors.Join(err, t.staging.Close())
	}
	t.file, t.unsynced, t.journal, t.staging = nil, nil, nil, nil
	return err
}

func lost(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return ErrLost
	}
	return err
}

func syncDir(dir *os.Root) error { return disk.OS{}.SyncDir(dir.Name()) }
