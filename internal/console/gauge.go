package console

import (
	"math"

	"github.com/dustin/go-humanize"

	"github.com/postern-relay/postern/eml"
)

// A unit writes out an amount.
type unit func(int64) string

// A gauge compares an amount with its cap.
type gauge struct {
	Label, Note string
	Used, Cap   int64 // a Cap of 0 is none
	unit        unit
}

func (g gauge) UsedText() string { return g.unit(g.Used) }
func (g gauge) CapText() string  { return g.unit(g.Cap) }

// Percent rounds up, so that only an unused cap looks empty.
func (g gauge) Percent() int64 {
	if g.Cap == 0 {
		return 0
	}
	return min(100, int64(math.Ceil(float64(g.Used)*100/float64(g.Cap))))
}

func limitGauge(u eml.Usage) gauge {
	return gauge{Label: string(u.Limit), Note: u.Limit.Counts(), Used: int64(u.Used), Cap: int64(u.Maximum), unit: humanize.Comma}
}
