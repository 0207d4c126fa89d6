package cli

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/postern-relay/postern/internal/printable"
	"github.com/postern-relay/postern/internal/wire"
	"github.com/postern-relay/postern/link"
)

// A transferMeter draws one progress bar on standard error, and takes it away
// for whatever else is printed. It is safe for concurrent use.
type transferMeter struct {
	p *Process

	mu        sync.Mutex
	bar       *progressbar.ProgressBar
	last      link.Progress
	resumedAt int64
}

func (m *transferMeter) show(progress link.Progress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if progress.Stage != m.last.Stage || progress.ID != m.last.ID || progress.Done < m.last.Done {
		m.clearLocked()
	}
	m.last = progress
	if progress.Done >= progress.Total {
		m.clearLocked()
		return
	}
	if m.bar == nil {
		m.begin(progress)
	}
	_ = m.bar.Set64(progress.Done - m.resumedAt) // a bar that cannot be drawn must not stop the transfer
}

// begin leaves out what an earlier run moved, which would falsify the rate.
func (m *transferMeter) begin(progress link.Progress) {
	name := fmt.Sprintf("%.20s", printable.Line(cmp.Or(progress.Name, "a message")))
	if m.resumedAt = 0; progress.Stage != link.Copying && progress.Done > wire.MaxPlaintext {
		name, m.resumedAt = "the rest of "+name, progress.Done
	}
	m.bar = progressbar.NewOptions64(progress.Total-m.resumedAt,
		progressbar.OptionSetWriter(m.p.Stderr),
		progressbar.OptionSetDescription(fmt.Sprint(progress.Stage, " ", name)),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionSetPredictTime(true),
		progressbar.OptionFullWidth(),
		progressbar.OptionThrottle(100*time.Millisecond),
	)
}

func (m *transferMeter) notice(n link.Notice) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clearLocked()
	m.p.notef("postern: %s", n.Text)
}

func (m *transferMeter) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clearLocked()
}

func (m *transferMeter) clearLocked() {
	if m.bar != nil {
		_ = m.bar.Clear() // as in show
		m.bar = nil
	}
}
