package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/postern-relay/postern/internal/disk"
)

const defaultOutboxLimit = 8 << 30

// checkName keeps a link's name to one harmless element of a path.
func checkName(name string) error {
	valid := name != "" && utf8.RuneCountInString(name) <= 64
	for i, r := range name {
		valid = valid && (unicode.In(r, unicode.L, unicode.N) || i > 0 && (unicode.IsMark(r) || strings.ContainsRune("._-", r)))
	}
	if !valid {
		return fmt.Errorf("%q: %w", name, ErrName)
	}
	return nil
}

// A machine is what a home runs on.
type machine struct {
	fsys disk.FS
	now  func() time.Time
	// jitter returns a random duration below its argument.
	jitter func(time.Duration) time.Duration
}

// A Home is a directory that holds a device's links, with their keys.
type Home struct {
	machine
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
	return open(machine{disk.OS{}, time.Now, rand.N[time.Duration]}, dir, o)
}

func open(m machine, dir string, o Options) (*Home, error) {
	if info, err := m.fsys.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, and a home for links is a directory", dir)
	}
	o.OutboxLimit = cmp.Or(o.OutboxLimit, defaultOutboxLimit)
	h := &Home{machine: m, dir: dir, options: o, client: o.Client, links: map[string]*Link{}}
	if h.client == nil {
		// A request that stalls takes its HTTP/1 connection with it. A dead HTTP/2
		// connection would be used again for many minutes.
		var protocols http.Protocols
		protocols.SetHTTP1(true)
		h.client = &http.Client{Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, Protocols: &protocols, MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute,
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
		if checkName(entry.Name()) == nil && (err == nil || entry.IsDir() && !errors.Is(err, fs.ErrNotExist)) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Link returns the link that has this name now.
func (h *Home) Link(name string) (*Link, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	id, err := h.readIdentity(name)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if l := h.links[name]; l != nil && *l.identity == id {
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
