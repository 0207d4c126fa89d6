package console

import (
	"math"
	"strings"

	"github.com/postern-relay/postern/internal/console/activity"
)

// A chart is stacked columns, each one unit wide, in a plot that is 100 high.
type chart struct {
	Title       string
	Legend      []figure
	Columns     []column
	Top, Middle string // the scale; empty if nothing was counted
}

// A plotted series has a label for people. Its name is also its CSS class.
type plotted struct {
	Series activity.Series
	Label  string
}

// A figure is a series' total.
type figure struct {
	plotted
	Total string
}

type column struct {
	X     int
	Words string // what it shows
	Bars  []bar
}

type bar struct {
	Series    activity.Series
	Y, Height float64
}

// A scale says how amounts are written, and which of them are round.
type scale struct {
	unit unit
	base float64
}

// top returns a round amount, of at least peak, whose half is whole.
func (s scale) top(peak int64) int64 {
	for magnitude := 1.0; ; magnitude *= s.base {
		for _, factor := range []float64{2, 4, 6, 8, 10, 20, 40, 60, 80, 100, 200, 400, 600, 800} {
			if factor <= s.base && factor*magnitude >= float64(peak) {
				return int64(factor * magnitude)
			}
		}
	}
}

func newChart(title string, steps []activity.Step, s scale, series ...plotted) chart {
	c, totals := chart{Title: title, Columns: make([]column, len(steps))}, activity.Counts{}
	var peak int64
	for _, step := range steps {
		var stack int64
		for _, p := range series {
			stack += step.Counts[p.Series]
		}
		peak = max(peak, stack)
		totals.Add(step.Counts)
	}
	for _, p := range series {
		c.Legend = append(c.Legend, figure{p, s.unit(totals[p.Series])})
	}
	top := s.top(peak)
	if peak > 0 {
		c.Top, c.Middle = s.unit(top), s.unit(top/2)
	}
	for x, step := range steps {
		c.Columns[x] = newColumn(x, step, top, s.unit, series)
	}
	return c
}

func newColumn(x int, step activity.Step, top int64, unit unit, series []plotted) column {
	const thinnest = 1.5 // one failure among thousands must show
	c, words, y := column{X: x}, []string{utc(step.Start)}, 100.0
	for _, p := range series {
		if n := step.Counts[p.Series]; n > 0 {
			height := max(thinnest, math.Round(float64(n)/float64(top)*1000)/10)
			y -= height
			c.Bars = append(c.Bars, bar{p.Series, y, height})
			words = append(words, p.Label+": "+unit(n))
		}
	}
	c.Words = strings.Join(words, "\n")
	return c
}
