package activity

import (
	"context"
	"errors"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
)

// A hub is a channel that can be down.
type hub struct {
	mu        sync.Mutex
	receivers []func([]byte)
	down      bool
	sent      int
}

func (h *hub) Publish(_ context.Context, report []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.down {
		return errors.New("down")
	}
	h.sent++
	for _, receive := range h.receivers {
		receive(report)
	}
	return nil
}

func (h *hub) Subscribe(receive func([]byte)) func() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.receivers = append(h.receivers, receive)
	return func() {}
}

func (h *hub) setDown(down bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.down = down
}

func total(steps []Step) Counts {
	sum := Counts{}
	for _, step := range steps {
		sum.Add(step.Counts)
	}
	return sum
}

func TestEveryNodeCountsTheWholeClusterOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app, channel := uuid.New(), &hub{}
		start := func() (*History, *prometheus.CounterVec) {
			history, registry := &History{}, prometheus.NewRegistry()
			bytes := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "postern_relay_bytes_total"}, []string{"app", "flow"})
			registry.MustRegister(bytes)
			go Recorder{history, registry, channel, func() map[string]uuid.UUID { return map[string]uuid.UUID{"shop": app} }}.Run(t.Context())
			return history, bytes
		}
		first, firstBytes := start()
		second, secondBytes := start()

		firstBytes.WithLabelValues("shop", "in").Add(1)
		firstBytes.WithLabelValues("unknown", "in").Add(1000)
		time.Sleep(time.Minute)
		channel.setDown(true)
		firstBytes.WithLabelValues("shop", "in").Add(10)
		secondBytes.WithLabelValues("shop", "out").Add(100)
		time.Sleep(time.Minute)
		channel.setDown(false)
		time.Sleep(time.Minute)
		synctest.Wait()

		for _, history := range []*History{first, second} {
			if got := total(history.Read(app, Spans()[0])); !maps.Equal(got, Counts{RelayIn: 11, RelayOut: 100}) {
				t.Errorf("a node counted %v", got)
			}
		}
		if channel.sent != 3 {
			t.Errorf("%d reports were sent for three pieces of news", channel.sent)
		}
	})
}

func TestOnlyReportsOfThisVersionCount(t *testing.T) {
	r, app := Recorder{History: &History{}}, uuid.MustParse("019a0d4e-6b1c-7f3a-9c2d-5e8f7a6b4c3d")
	for _, version := range []string{"1", "2", "?"} {
		r.receive([]byte(`{"version":` + version + `,"apps":{"019a0d4e-6b1c-7f3a-9c2d-5e8f7a6b4c3d":{"refused":2,"refused:no_route":2}}}`))
	}
	if got := total(r.History.Read(app, Spans()[2])); got[Refused] != 2 || !maps.Equal(got.Causes(), map[string]int64{"no_route": 2}) {
		t.Errorf("counted %v", got)
	}
}

func TestASpanForgetsWhatIsOlderThanItself(t *testing.T) {
	for _, span := range Spans() {
		synctest.Test(t, func(t *testing.T) {
			history, app := &History{}, uuid.New()
			for i := range 3 * span.Steps {
				history.add(app, Counts{Accepted: int64(i)})
				time.Sleep(span.Step)
			}
			for i, step := range history.Read(app, span) {
				want := int64(2*span.Steps + 1 + i)
				if i == span.Steps-1 {
					want = 0 // it has only just begun
				}
				if step.Counts[Accepted] != want {
					t.Fatalf("step %d of %v has %v, want %d", i, span, step.Counts, want)
				}
			}
		})
	}
}
