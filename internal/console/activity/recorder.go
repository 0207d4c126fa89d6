package activity

import (
	"context"
	"encoding/json"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
)

const (
	reportEvery   = 2 * time.Second
	reportVersion = 1
)

// A Channel carries reports to every node, the sender too.
type Channel interface {
	Publish(ctx context.Context, report []byte) error
	Subscribe(receive func(report []byte)) (cancel func())
}

// A report is what one node has counted since its last.
type report struct {
	Version int                  `json:"version"`
	Apps    map[uuid.UUID]Counts `json:"apps"`
}

// A Recorder fills a history.
type Recorder struct {
	History *History
	Metrics prometheus.Gatherer
	Channel Channel

	// Apps returns the id of each name by which the metrics know an app.
	Apps func() map[string]uuid.UUID
}

// Run records until ctx ends. An idle node sends nothing.
func (r Recorder) Run(ctx context.Context) {
	defer r.Channel.Subscribe(r.receive)()
	var reported map[string]Counts
	for ticks := time.Tick(reportEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		// What could not be reported goes into the next report.
		if counts, err := gather(r.Metrics); err == nil && r.publish(ctx, counts, reported) == nil {
			reported = counts
		}
	}
}

func (r Recorder) publish(ctx context.Context, counts, reported map[string]Counts) error {
	news := report{reportVersion, map[uuid.UUID]Counts{}}
	for name, id := range r.Apps() {
		if gained := counts[name].since(reported[name]); len(gained) > 0 {
			news.Apps[id] = gained
		}
	}
	if len(news.Apps) == 0 {
		return nil
	}
	encoded, err := json.Marshal(news)
	if err != nil {
		return err
	}
	return r.Channel.Publish(ctx, encoded)
}

func (r Recorder) receive(encoded []byte) {
	var news report
	if json.Unmarshal(encoded, &news) != nil || news.Version != reportVersion {
		return // from a newer node, during an upgrade
	}
	for app, counts := range news.Apps {
		r.History.add(app, counts)
	}
}
