package relay

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	requests *prometheus.CounterVec
	bytes    *prometheus.CounterVec
	pushes   *prometheus.CounterVec
	sockets  *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer, memory *memoryPool) *metrics {
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "postern_relay_memory_bytes", Help: "Memory held for uploads and fetches.",
	}, func() float64 { return float64(memory.inUse()) })
	add.NewGauge(prometheus.GaugeOpts{
		Name: "postern_relay_memory_limit_bytes", Help: "The most memory that uploads and fetches may hold.",
	}).Set(float64(memory.size))
	return &metrics{
		requests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "postern_relay_requests_total", Help: "Relay requests, by operation and HTTP status.",
		}, []string{"app", "op", "status"}),
		bytes: add.NewCounterVec(prometheus.CounterOpts{
			Name: "postern_relay_bytes_total", Help: "Bytes of envelopes stored (in) and fetched (out).",
		}, []string{"app", "flow"}),
		pushes: add.NewCounterVec(prometheus.CounterOpts{
			Name: "postern_relay_pushes_total", Help: "Push wake-ups asked for: sent, skipped, dead, failed or dropped.",
		}, []string{"app", "outcome"}),
		sockets: add.NewGaugeVec(prometheus.GaugeOpts{
			Name: "postern_relay_sockets", Help: "Open watch and signal sockets.",
		}, []string{"app"}),
	}
}

// countRequest takes a nil app for a path that names none.
func (m *metrics) countRequest(app *App, operation string, status int) {
	var name string
	if app != nil {
		name = app.Name
	}
	m.requests.WithLabelValues(name, operation, strconv.Itoa(status)).Inc()
}

func (m *metrics) countBytes(app *App, flow string, n int) {
	m.bytes.WithLabelValues(app.Name, flow).Add(float64(n))
}
