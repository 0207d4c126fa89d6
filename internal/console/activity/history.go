// Package activity remembers what each app has done lately, for the console's
// charts. Every node reads its own counters and tells all nodes how they grew,
// so each has the history of the whole cluster since it started.
package activity

import (
	"maps"
	"sync"
	"time"

	"github.com/google/uuid"
)

// A Series is one thing that is counted.
type Series string

// The series. The causes of refusals are others: see [Counts.Causes].
const (
	Accepted Series = "accepted"
	Replayed Series = "replayed"
	Refused  Series = "refused"

	Delivered Series = "delivered"
	Failed    Series = "failed"
	Unknown   Series = "unknown"

	RelayIn  Series = "relay_in"
	RelayOut Series = "relay_out"
)

// A Span is a length of history, divided into steps.
type Span struct {
	Step  time.Duration
	Steps int
}

// Spans returns those that are kept: five minutes, an hour and a day.
func Spans() [3]Span {
	return [...]Span{{6 * time.Second, 50}, {time.Minute, 60}, {30 * time.Minute, 48}}
}

// Length returns the time that the span covers.
func (s Span) Length() time.Duration { return s.Step * time.Duration(s.Steps) }

func (s Span) slot(start time.Time) int { return int(start.UnixNano()/int64(s.Step)) % s.Steps }

// A Step is what was counted in one step of a span.
type Step struct {
	Start time.Time
	Counts
}

// A History is the recent past of all apps. Its zero value is empty.
type History struct {
	mu    sync.Mutex
	rings map[ringKey][]Step
}

type ringKey struct {
	app  uuid.UUID
	span Span
}

func (h *History) add(app uuid.UUID, counts Counts) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.rings == nil {
		h.rings = map[ringKey][]Step{}
	}
	for _, span := range Spans() {
		key, start := ringKey{app, span}, time.Now().Truncate(span.Step)
		if h.rings[key] == nil {
			h.rings[key] = make([]Step, span.Steps)
		}
		step := &h.rings[key][span.slot(start)]
		if !step.Start.Equal(start) {
			*step = Step{start, Counts{}}
		}
		step.Add(counts)
	}
}

// Read returns an app's steps in one of [Spans], oldest first. The last is still under way.
func (h *History) Read(app uuid.UUID, span Span) []Step {
	h.mu.Lock()
	defer h.mu.Unlock()
	ring, steps := h.rings[ringKey{app, span}], make([]Step, span.Steps)
	start := time.Now().Truncate(span.Step).Add(-span.Length())
	for i := range steps {
		start = start.Add(span.Step)
		steps[i].Start = start
		if slot := span.slot(start); ring != nil && ring[slot].Start.Equal(start) {
			steps[i].Counts = maps.Clone(ring[slot].Counts)
		}
	}
	return steps
}
