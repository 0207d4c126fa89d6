package mailfile

import (
	"bufio"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern-relay/postern/eml"
)

// A Listing is the files that some paths stand for.
type Listing struct {
	Sources []Source
	Skipped []string // files in folders that are not mail
	Folders int
}

// Add lists a file, or all the mail in and below a folder, in order of name.
func (l *Listing) Add(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return l.addFolder(path)
	}
	l.addFile(path, info)
	return nil
}

// Size returns the bytes in all sources, or -1 if that is unknown.
func (l *Listing) Size() (total int64) {
	for _, s := range l.Sources {
		if s.Size < 0 {
			return -1
		}
		total += s.Size
	}
	return total
}

// Messages yields the messages of all sources. Each source gives at least one,
// if only to carry an error. A message that is too large comes with an error
// and the rest follow; a failure to read ends its source.
func (l *Listing) Messages() iter.Seq[Message] {
	return func(yield func(Message) bool) {
		r := reader{in: bufio.NewReaderSize(nil, window)}
		for _, s := range l.Sources {
			if !r.read(s, yield) {
				return
			}
		}
	}
}

func (l *Listing) addFile(path string, info fs.FileInfo) {
	s := Source{Name: path, Size: -1, named: namedFormat(path)}
	if info.Mode().IsRegular() {
		s.Size = info.Size()
	}
	l.Sources = append(l.Sources, s)
}

func (l *Listing) addFolder(dir string) error {
	l.Folders++
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	maildir, allMail := isMaildir(dir), holdsMaildirMessages(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		hidden := strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() {
			// A Maildir's tmp holds unfinished files, and its folders have names like .Sent.
			if maildir && entry.Name() == "tmp" || hidden && !isMaildir(path) {
				continue
			}
			if err := l.addFolder(path); err != nil {
				return err
			}
			continue
		}
		if hidden {
			continue
		}
		// Links to files are followed; links to folders, which may loop, are not.
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && (allMail || looksLikeMail(path)) {
			l.addFile(path, info)
		} else {
			l.Skipped = append(l.Skipped, path)
		}
	}
	return nil
}

// isMaildir needs only one of cur and new: archivers drop empty folders.
func isMaildir(dir string) bool {
	return slices.ContainsFunc([]string{"cur", "new"}, func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && info.IsDir()
	})
}

func holdsMaildirMessages(dir string) bool {
	name := filepath.Base(dir)
	return name == "cur" || name == "new"
}

// namedFormat knows a Maildir's files by the time that starts their names: any
// folder may be called "new", and may then hold an mbox.
func namedFormat(path string) format {
	switch extension(path) {
	case ".eml", ".msg":
		return oneMessage
	case ".mbox", ".mbx":
		return mbox
	}
	stamp, _, _ := strings.Cut(filepath.Base(path), ".")
	if len(stamp) > len("20060102") && strings.Trim(stamp, "0123456789_") == "" && holdsMaildirMessages(filepath.Dir(path)) {
		return oneMessage
	}
	return unknown
}

// looksLikeMail decides about a file that was found rather than named. One
// that cannot be read counts as mail, so that the failure is reported.
func looksLikeMail(path string) bool {
	if namedFormat(path) != unknown {
		return true
	}
	if slices.Contains([]string{".bak", ".orig", ".tmp"}, extension(path)) || strings.HasSuffix(path, "~") {
		return false // an older or unfinished copy would go out as a second message
	}
	f, err := os.Open(path)
	if err != nil {
		return true
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, window))
	if err != nil {
		return true
	}
	header, err := eml.Split(head)
	if err != nil {
		return false
	}
	_, ok := header.Get("From")
	return ok
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }
