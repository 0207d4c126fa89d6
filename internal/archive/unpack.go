package archive

import (
	"encoding/binary"
	"math"

	"github.com/postern-relay/postern/internal/inbox"
)

// An Unpacker is a place in an archive. Its zero value is the start, and it can
// be saved as JSON, to go on later with the same transfer.
type Unpacker struct {
	// Name is the first entry's path, once that has been read.
	Name    string `json:"name,omitempty"`
	Folder  bool   `json:"folder,omitempty"`
	Entries int    `json:"entries,omitempty"`
	// Total is the size of the files begun.
	Total int64 `json:"total,omitempty"`

	// Head is as much as has come of the next entry's head.
	Head []byte `json:"head,omitempty"`
	// Written and Left divide the content of the latest entry.
	Written int64 `json:"written,omitempty"`
	Left    int64 `json:"left,omitempty"`
}

// Write unpacks the next bytes of the archive into t.
func (u *Unpacker) Write(t *inbox.Transfer, p []byte) error {
	for len(p) > 0 {
		if u.Left > 0 {
			n := min(u.Left, int64(len(p)))
			if err := t.WriteAt(u.Entries-1, p[:n], u.Written); err != nil {
				return err
			}
			u.Written, u.Left, p = u.Written+n, u.Left-n, p[n:]
			continue
		}
		n := min(u.missing(), len(p))
		u.Head, p = append(u.Head, p[:n]...), p[n:]
		if u.missing() == 0 {
			if err := u.begin(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// missing returns how many more bytes the head is known to need.
func (u *Unpacker) missing() int {
	if len(u.Head) < fixedSize {
		return fixedSize - len(u.Head)
	}
	return fixedSize + int(binary.BigEndian.Uint16(u.Head[fixedSize-2:])) - len(u.Head)
}

func (u *Unpacker) begin(t *inbox.Transfer) error {
	kind, size := u.Head[0], binary.BigEndian.Uint64(u.Head[1:])
	e := inbox.Entry{Path: string(u.Head[fixedSize:]), Dir: kind == kindFolder}
	valid := kind == kindFile && size <= math.MaxInt64 || e.Dir && size == 0
	if !valid || u.Entries > 0 && !u.Folder {
		return ErrMalformed
	}
	if err := t.Add(u.Entries, e); err != nil {
		return err
	}
	if u.Entries == 0 {
		u.Name, u.Folder = e.Path, e.Dir
	}
	u.Total += int64(size)
	u.Entries, u.Head, u.Written, u.Left = u.Entries+1, nil, 0, int64(size)
	return nil
}

// Check returns [inbox.ErrLost] if t lacks what was last written to it.
func (u *Unpacker) Check(t *inbox.Transfer) error {
	if u.Entries == 0 {
		return nil
	}
	size, err := t.Size(u.Entries - 1)
	if err == nil && size < u.Written {
		return inbox.ErrLost
	}
	return err
}

// Finish puts the unpacked archive in its place.
func (u *Unpacker) Finish(t *inbox.Transfer) (inbox.Result, error) {
	if u.Entries == 0 || len(u.Head) > 0 || u.Left > 0 {
		return inbox.Result{}, ErrMalformed
	}
	return t.Finish()
}
