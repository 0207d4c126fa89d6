package activity

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

const causePrefix = "refused:"

// Counts says how much there was of each series.
type Counts map[Series]int64

// Add adds other's counts to c's.
func (c Counts) Add(other Counts) {
	for series, n := range other {
		c[series] += n
	}
}

// Causes returns the refusals by their error code.
func (c Counts) Causes() map[string]int64 {
	causes := map[string]int64{}
	for series, n := range c {
		if cause, ok := strings.CutPrefix(string(series), causePrefix); ok {
			causes[cause] = n
		}
	}
	return causes
}

// since returns what c has gained on an earlier reading.
func (c Counts) since(earlier Counts) Counts {
	gained := Counts{}
	for series, n := range c {
		if n > earlier[series] {
			gained[series] = n - earlier[series]
		}
	}
	return gained
}

// gather reads the counters, by the name of their app.
func gather(metrics prometheus.Gatherer) (map[string]Counts, error) {
	families, err := metrics.Gather()
	apps, labels := map[string]Counts{}, prometheus.Labels{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			clear(labels)
			for _, pair := range metric.GetLabel() {
				labels[pair.GetName()] = pair.GetValue()
			}
			for _, series := range seriesOf(family.GetName(), labels) {
				if apps[labels["app"]] == nil {
					apps[labels["app"]] = Counts{}
				}
				apps[labels["app"]][series] += int64(metric.GetCounter().GetValue())
			}
		}
	}
	return apps, err
}

// seriesOf returns the series that a metric is part of.
func seriesOf(name string, labels prometheus.Labels) []Series {
	switch name {
	case "postern_mail_submissions_total":
		if outcome := Series(labels["outcome"]); outcome != Refused {
			return []Series{outcome}
		}
		return []Series{Refused, Series(causePrefix + labels["cause"])}
	case "postern_delivery_finished_total":
		return []Series{Series(labels["status"])}
	case "postern_relay_bytes_total":
		return []Series{Series("relay_" + labels["flow"])}
	}
	return nil
}
