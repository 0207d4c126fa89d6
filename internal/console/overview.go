package console

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/console/activity"
	"github.com/postern-relay/postern/internal/queue"
)

type overviewView struct {
	ServerURL, AppURL string
	QR                qrCode
	Empty             bool // nothing is stored, or has happened lately

	Periods []period
	Period  period
	Since   time.Time // when this node began to count, if that is within the period

	Submissions, Deliveries, Relay chart

	Refusals []gauge
	Routes   []queue.RouteStatus
	Storage  []gauge
}

// A period is a span of history that the charts can show.
type period struct {
	Name, Label string
	span        activity.Span
}

func periods() []period {
	spans := activity.Spans()
	return []period{{"5m", "5 minutes", spans[0]}, {"1h", "1 hour", spans[1]}, {"24h", "24 hours", spans[2]}}
}

func (c *Console) overview(v *visit) (err error) {
	switch {
	case v.key.Scopes.Has(apikey.Read):
	case v.key.Scopes.Has(apikey.Admin):
		return v.redirect("/keys")
	default:
		return v.redirect("/inspect")
	}
	view := overviewView{ServerURL: c.options.URL, AppURL: c.options.URL + "/v1/" + v.key.App.String()}
	if view.QR, err = newQRCode(view.AppURL); err != nil {
		return err
	}
	if view.Routes, err = c.options.Queue.Routes(v.Context(), v.key.App); err != nil {
		return err
	}
	if view.Storage, err = c.storage(v); err != nil {
		return err
	}
	c.addCharts(v, &view)
	view.Empty = len(view.Refusals) == 0 && !slices.ContainsFunc(view.Storage, func(g gauge) bool { return g.Used > 0 })
	c.render(v, http.StatusOK, "overview", page{Title: "Overview", Section: "overview", Refresh: "/?period=" + view.Period.Name, Data: view})
	return nil
}

func (c *Console) storage(v *visit) ([]gauge, error) {
	app, usage, err := c.options.Mailroom.Usage(v.Context(), v.key)
	if err != nil {
		return nil, err
	}
	mailboxes, waiting, err := c.options.Relay.Totals(v.Context(), v.key.App)
	return []gauge{
		{Label: "Stored mail", Used: usage.Bytes, Cap: app.Storage, unit: bytesText},
		{Label: "Messages today", Note: "since midnight UTC", Used: usage.Today, Cap: app.Daily, unit: humanize.Comma},
		{Label: "Waiting in the relay", Used: waiting, Cap: v.app.RelayStorage, unit: bytesText},
		{Label: "Relay mailboxes", Used: mailboxes, Cap: v.app.Mailboxes, unit: humanize.Comma},
	}, err
}

func (c *Console) addCharts(v *visit, view *overviewView) {
	view.Periods = periods()
	view.Period = view.Periods[1]
	for _, p := range view.Periods {
		if p.Name == v.URL.Query().Get("period") {
			view.Period = p
		}
	}
	steps := c.history.Read(v.key.App, view.Period.span)
	if c.started.After(steps[0].Start) {
		view.Since = c.started
	}
	counted, measured := scale{humanize.Comma, 10}, scale{bytesText, 1024}
	view.Submissions = newChart("Submissions", steps, counted,
		plotted{activity.Accepted, "Accepted"}, plotted{activity.Replayed, "Replayed"}, plotted{activity.Refused, "Refused"})
	view.Deliveries = newChart("Deliveries", steps, counted,
		plotted{activity.Delivered, "Delivered"}, plotted{activity.Failed, "Failed"}, plotted{activity.Unknown, "Unknown"})
	view.Relay = newChart("Relay traffic", steps, measured,
		plotted{activity.RelayIn, "Stored"}, plotted{activity.RelayOut, "Fetched"})
	view.Refusals = refusals(steps)
}

// refusals returns each cause's share, the commonest first.
func refusals(steps []activity.Step) (causes []gauge) {
	totals := activity.Counts{}
	for _, step := range steps {
		totals.Add(step.Counts)
	}
	for cause, n := range totals.Causes() {
		causes = append(causes, gauge{Label: cause, Used: n, Cap: totals[activity.Refused], unit: humanize.Comma})
	}
	slices.SortFunc(causes, func(a, b gauge) int { return cmp.Or(cmp.Compare(b.Used, a.Used), cmp.Compare(a.Label, b.Label)) })
	return causes
}
