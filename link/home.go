package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/postern-relay/postern/internal/disk"
)

const defaultOutboxLimit = 8 << 30

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]{0,63}$`)

// A Home is a directory that holds a device's links, with their keys.
type Home struct {
	fsys    disk.FS
	now     func() time.Time
	dir     string
	options Options
	client  *http.Client

	mu    sync.Mutex
	links map[string]*Link
}

// Open returns the home in dir. The directory is created with its first link.
func Open(dir string, o Options) (*Home, error) {
	if dir == "" {
		return nil, errors.New("the home directory's name is empty")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return open(disk.OS{}, time.Now, dir, o)
}

func open(fsys disk.FS, now func() time.Time, dir string, o Options) (*Home, error) {
	if info, err := fsys.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, and a home for links is a directory", dir)
	}
	o.OutboxLimit = cmp.Or(o.OutboxLimit, defaultOutboxLimit)
	h := &Home{fsys: fsys, now: now, dir: dir, options: o, client: o.Client, links: map[string]*Link{}}
	if h.client == nil {
		h.client = &http.Client{Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute,
		}}
	}
	return h, nil
}

// Close tidies the links that were used, and drops idle connections. It sends
// nothing, and nothing is lost without it. Let other calls return first.
func (h *Home) Close() error {
	h.mu.Lock()
	links := slices.Collect(maps.Values(h.links))
	h.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, l := range links {
		_ = l.outbox.Tidy(ctx) // the next run will
	}
	if h.options.Client == nil {
		h.client.CloseIdleConnections()
	}
	return nil
}

// Names lists the home's links, in order.
func (h *Home) Names() ([]string, error) {
	entries, err := h.fsys.ReadDir(h.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		_, err := h.fsys.Stat(h.path(entry.Name(), identityName))
		if validName.MatchString(entry.Name()) && (err == nil || entry.IsDir() && !errors.Is(err, fs.ErrNotExist)) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Link returns the link that has this name now.
func (h *Home) Link(name string) (*Link, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("%q: %w", name, ErrName)
	}
	id, err := h.readIdentity(name)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if l := h.links[name]; l != nil && l.identity == id {
		return l, nil
	}
	l, err := newLink(h, name, id)
	if err == nil {
		h.links[name] = l
	}
	return l, err
}

func (h *Home) path(names ...string) string {
	return filepath.Join(append([]string{h.dir}, names...)...)
}
