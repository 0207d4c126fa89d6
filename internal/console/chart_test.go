package console

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-relay/postern/internal/console/activity"
)

func TestAScaleIsRoundAndFitsItsPeak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := scale{base: rapid.SampledFrom([]float64{10, 1024}).Draw(t, "base")}
		peak := rapid.Int64Range(1, 1<<50).Draw(t, "peak")
		if top := s.top(peak); top < peak || top > 4*peak || top%2 != 0 {
			t.Fatalf("the top for %d is %d", peak, top)
		}
	})
}

func TestOneFailureAmongThousandsShows(t *testing.T) {
	steps := []activity.Step{{}, {Counts: activity.Counts{activity.Delivered: 3000, activity.Failed: 1, activity.Accepted: 9000}}}
	c := newChart("", steps, scale{bytesText, 10}, plotted{activity.Delivered, ""}, plotted{activity.Failed, ""})
	bars := c.Columns[1].Bars
	if len(c.Columns[0].Bars) != 0 || len(bars) != 2 || bars[0] != (bar{activity.Delivered, 25, 75}) || bars[1] != (bar{activity.Failed, 23.5, 1.5}) {
		t.Errorf("the columns are %+v", c.Columns)
	}
}
