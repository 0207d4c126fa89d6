package inbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

const (
	journalName    = "entries"
	journalMagic   = "postern transfer "
	journalVersion = journalMagic + "1\n"
)

// A journal lists a transfer's entries, one a line after the version: "f" or
// "d", and the quoted path. A line that a crash left unfinished ends it.
type journal struct {
	file  *os.File
	count int
	end   int64
}

func openJournal(staging *os.Root) (*journal, error) {
	file, err := staging.OpenFile(journalName, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	j := &journal{file: file}
	if j.end, err = j.scan(func(Entry) { j.count++ }); err == nil {
		err = file.Truncate(j.end)
	}
	if err == nil && j.end == 0 {
		err = j.append(journalVersion)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

// scan visits the entries and returns the offset after the last.
func (j *journal) scan(visit func(Entry)) (end int64, err error) {
	lines := bufio.NewReader(io.NewSectionReader(j.file, 0, 1<<62))
	for {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return end, nil
		} else if err != nil {
			return 0, err
		}
		switch path, err := strconv.Unquote(strings.TrimSpace(line[1:])); {
		case line == journalVersion:
		case strings.HasPrefix(line, journalMagic):
			return 0, errors.New("a newer postern began this transfer: upgrade to finish it")
		case err != nil || end == 0:
			return end, nil
		default:
			visit(Entry{Path: path, Dir: line[0] == 'd'})
		}
		end += int64(len(line))
	}
}

func (j *journal) add(e Entry) error {
	kind := 'f'
	if e.Dir {
		kind = 'd'
	}
	if err := j.append(fmt.Sprintf("%c %q\n", kind, e.Path)); err != nil {
		return err
	}
	j.count++
	return nil
}

func (j *journal) append(line string) error {
	if _, err := j.file.WriteAt([]byte(line), j.end); err != nil {
		return err
	}
	j.end += int64(len(line))
	return nil
}
