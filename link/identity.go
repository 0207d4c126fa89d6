package link

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/postern-relay/postern/internal/disk"
)

const stateVersion = 1

// An identity is what pairing leaves. A link exists as long as its file does.
type identity struct {
	Version int    `json:"version"`
	App     string `json:"app"`
	Key     string `json:"key"`
	ID      string `json:"id"`
	Primary bool   `json:"primary"`
	Raw     bool   `json:"raw"`
}

// owner marks the link's journals, so that a process that outlives the link
// cannot use those of a later one with its name.
func (id identity) owner() uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %t %t", id.Key, id.ID, id.Primary, id.Raw))
	return binary.BigEndian.Uint64(sum[:])
}

func (h *Home) readIdentity(name string) (id identity, err error) {
	path := h.path(name, identityName)
	text, err := disk.ReadFile(h.fsys, path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return id, fmt.Errorf("%s: %w", name, ErrNotFound)
	} else if err != nil {
		return id, err
	}
	// People edit this file when their relay moves, and some editors add a mark.
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &id)
	switch {
	case id.Version > stateVersion:
		return id, fmt.Errorf("%s: %w", path, ErrNewerVersion)
	case err != nil:
		return id, fmt.Errorf("%s: %w: it is not UTF-8 JSON as it was written (%w)", path, ErrDamaged, err)
	case id.Version < 1:
		return id, fmt.Errorf("%s: %w: it has no version", path, ErrDamaged)
	}
	return id, nil
}
