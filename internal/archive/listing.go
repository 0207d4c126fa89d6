package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sort"
)

// A Listing reads as the archive of a file or folder, straight from where that
// is. It can be saved as JSON; paths are bytes there, as they need not be UTF-8.
type Listing struct {
	Root    []byte  `json:"root"`
	Entries []entry `json:"entries"`
}

type entry struct {
	Path     []byte `json:"path"`
	Folder   bool   `json:"folder,omitempty"`
	Size     int64  `json:"size,omitempty"`
	Modified int64  `json:"modified,omitempty"` // in Unix nanoseconds
	End      int64  `json:"end"`                // in the archive
}

func (e *entry) head() []byte {
	if e.Folder {
		return head(kindFolder, string(e.Path), 0)
	}
	return head(kindFile, string(e.Path), e.Size)
}

// List lists the file or folder at the absolute path root. It tells skip the
// path of whatever in it is neither, such as a symbolic link.
func List(ctx context.Context, root string, skip func(path string)) (*Listing, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	l := &Listing{Root: []byte(root)}
	l.add(filepath.Base(root), info)
	if info.IsDir() {
		err = l.addFolder(ctx, "", skip)
	}
	return l, err
}

func (l *Listing) add(path string, info fs.FileInfo) {
	e := entry{Path: []byte(path), Folder: info.IsDir()}
	if !e.Folder {
		e.Size, e.Modified = info.Size(), info.ModTime().UnixNano()
	}
	e.End = l.Size() + fixedSize + int64(len(path)) + e.Size
	l.Entries = append(l.Entries, e)
}

func (l *Listing) addFolder(ctx context.Context, folder string, skip func(string)) error {
	children, err := os.ReadDir(l.locate(folder))
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	for _, child := range children {
		name := path.Join(folder, child.Name())
		info, err := child.Info()
		switch {
		case err != nil:
		case info.IsDir():
			l.add(name, info)
			err = l.addFolder(ctx, name, skip)
		case info.Mode().IsRegular():
			l.add(name, info)
		default:
			skip(l.locate(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Listing) locate(path string) string {
	return filepath.Join(string(l.Root), filepath.FromSlash(path))
}

// Size returns the length of the archive.
func (l *Listing) Size() int64 {
	if len(l.Entries) == 0 {
		return 0
	}
	return l.Entries[len(l.Entries)-1].End
}

// ReadAt reads the archive. A file that has only grown since it was listed, as
// logs do, reads as it was; any other change gives [ErrChanged].
func (l *Listing) ReadAt(p []byte, offset int64) (n int, err error) {
	i := sort.Search(len(l.Entries), func(i int) bool { return l.Entries[i].End > offset })
	for ; n < len(p); i++ {
		if i == len(l.Entries) {
			return n, io.EOF
		}
		e := &l.Entries[i]
		content := e.End - e.Size
		if left := content - offset - int64(n); left > 0 {
			head := e.head()
			n += copy(p[n:], head[len(head)-int(left):])
		}
		at := offset + int64(n)
		if part := p[n:][:min(int64(len(p)-n), e.End-at)]; len(part) > 0 {
			if err := l.readFile(i, part, at-content); err != nil {
				return n, err
			}
			n += len(part)
		}
	}
	return n, nil
}

func (l *Listing) readFile(i int, p []byte, offset int64) error {
	e, name := &l.Entries[i], string(l.Root)
	if i > 0 {
		name = l.locate(string(e.Path))
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.ReadAt(p, offset); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	info, statErr := file.Stat()
	if statErr != nil {
		return statErr
	}
	if err != nil || info.Size() <= e.Size && info.ModTime().UnixNano() != e.Modified {
		return fmt.Errorf("%q: %w", name, ErrChanged)
	}
	return nil
}
