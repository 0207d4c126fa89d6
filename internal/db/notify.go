package db

import (
	"context"
	"slices"
	"sync"
)

type notice struct {
	topic   string
	payload []byte
}

type subscriber struct {
	topic   string
	receive func(payload []byte)
	missed  func()
}

// hub hands notices to this node's subscribers.
type hub struct {
	mu          sync.Mutex
	subscribers []*subscriber // replaced, never changed in place
}

// Subscribe has receive called with what [Tx.Notify] and [DB.Publish] send on
// the topic. If notices may have been lost, missed is called once they flow
// again; it may be nil. Neither may block or use the database.
func (d *DB) Subscribe(topic string, receive func(payload []byte), missed func()) (cancel func()) {
	h, s := &d.hub, &subscriber{topic, receive, missed}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.subscribers = append(slices.Clip(h.subscribers), s)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.subscribers = slices.DeleteFunc(slices.Clone(h.subscribers), func(other *subscriber) bool { return other == s })
	}
}

// Publish sends a payload of any size to the topic's subscribers, on every
// node, this one too. Nothing is stored.
func (d *DB) Publish(ctx context.Context, topic string, payload []byte) error {
	return d.backend.publish(ctx, notice{topic, payload})
}

func (h *hub) current() []*subscriber {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.subscribers
}

func (h *hub) deliver(notices ...notice) {
	for _, s := range h.current() {
		for _, n := range notices {
			if n.topic == s.topic {
				s.receive(n.payload)
			}
		}
	}
}

func (h *hub) reportGap() {
	for _, s := range h.current() {
		if s.missed != nil {
			s.missed()
		}
	}
}
