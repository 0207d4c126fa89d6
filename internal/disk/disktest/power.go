package disktest

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
)

// sector is the unit that a disk writes whole or not at all.
const sector = 512

// A node is a file or a directory, as programs see it and as it is on disk.
type node struct {
	mode fs.FileMode

	data, syncedData []byte
	edits            []edit // lead from syncedData to data

	names, syncedNames map[string]*node
}

func newDirectory(perm fs.FileMode) *node {
	return &node{mode: fs.ModeDir | perm, names: map[string]*node{}, syncedNames: map[string]*node{}}
}

func (n *node) size() int64 {
	size := int64(len(n.data))
	for _, child := range n.names {
		size += child.size()
	}
	return size
}

// An edit writes data at offset, or truncates there.
type edit struct {
	offset   int64
	data     []byte
	truncate bool
}

func (e edit) apply(content []byte) []byte {
	end := int(e.offset) + len(e.data)
	if end > len(content) {
		content = append(content, make([]byte, end-len(content))...)
	}
	if e.truncate {
		return content[:end]
	}
	copy(content[e.offset:], e.data)
	return content
}

// tear applies none, all or some sectors of the edit.
func (e edit) tear(content []byte, luck *rand.Rand) []byte {
	switch luck.IntN(3) {
	case 0:
		return content
	case 1:
		return e.apply(content)
	}
	for offset, rest := e.offset, e.data; len(rest) > 0; {
		n := min(sector-int(offset%sector), len(rest))
		if luck.IntN(2) == 0 {
			content = edit{offset: offset, data: rest[:n]}.apply(content)
		}
		offset, rest = offset+int64(n), rest[n:]
	}
	return content
}

// An entry gives a name to a node, or with a nil node takes it away.
type entry struct {
	dir  *node
	name string
	node *node
}

func (e entry) apply(names map[string]*node) {
	if e.node == nil {
		delete(names, e.name)
	} else {
		names[e.name] = e.node
	}
}

// A change reaches the disk whole or not at all, as a rename does.
type change []entry

func (c change) persist() {
	for _, e := range c {
		e.apply(e.dir.syncedNames)
	}
}

func (m *FS) changeNames(entries ...entry) {
	for _, e := range entries {
		e.apply(e.dir.names)
	}
	m.unsynced = append(m.unsynced, entries)
}

// syncNames persists the changes in dir, and the earlier ones that they build on.
func (m *FS) syncNames(dir *node) {
	var needed, rest []change
	later := map[entry]bool{}
	for _, c := range slices.Backward(m.unsynced) {
		if !slices.ContainsFunc(c, func(e entry) bool { return e.dir == dir || later[entry{e.dir, e.name, nil}] }) {
			rest = append(rest, c)
			continue
		}
		needed = append(needed, c)
		for _, e := range c {
			later[entry{e.dir, e.name, nil}] = true
		}
	}
	for _, c := range slices.Backward(needed) {
		c.persist()
	}
	slices.Reverse(rest)
	m.unsynced = rest
}

// Clone returns the disk as the next process would find it if this one were
// killed now: everything is there, synced or not, and no lock is held. A
// clone that is kept for later serves as an old backup.
func (m *FS) Clone() *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	copies := cloner{}
	clone := New()
	clone.root, clone.capacity = copies.node(m.root), m.capacity
	for _, c := range m.unsynced {
		var copied change
		for _, e := range c {
			copied = append(copied, entry{copies.node(e.dir), e.name, copies.node(e.node)})
		}
		clone.unsynced = append(clone.unsynced, copied)
	}
	return clone
}

type cloner map[*node]*node

func (c cloner) node(n *node) *node {
	if n == nil || c[n] != nil {
		return c[n]
	}
	clone := &node{mode: n.mode, data: bytes.Clone(n.data), syncedData: bytes.Clone(n.syncedData), edits: slices.Clone(n.edits)}
	c[n] = clone
	clone.names, clone.syncedNames = c.names(n.names), c.names(n.syncedNames)
	return clone
}

func (c cloner) names(names map[string]*node) map[string]*node {
	names = maps.Clone(names)
	for name, n := range names {
		names[name] = c.node(n)
	}
	return names
}

// AfterPowerCut returns the disk as it would be found if the power failed
// now; m itself goes on untouched. With nil luck, all that was not synced is
// forgotten. Otherwise luck decides which unsynced names and sectors got there.
func (m *FS) AfterPowerCut(luck *rand.Rand) *FS {
	found := m.Clone()
	for _, c := range found.unsynced {
		if luck != nil && luck.IntN(2) == 0 {
			c.persist()
		}
	}
	found.unsynced = nil
	found.root.losePower(luck)
	return found
}

func (n *node) losePower(luck *rand.Rand) {
	if luck != nil {
		for _, e := range n.edits {
			n.syncedData = e.tear(n.syncedData, luck)
		}
	}
	n.data, n.edits, n.names = bytes.Clone(n.syncedData), nil, maps.Clone(n.syncedNames)
	for _, name := range slices.Sorted(maps.Keys(n.names)) { // sorted, so that a seed repeats
		n.names[name].losePower(luck)
	}
}
