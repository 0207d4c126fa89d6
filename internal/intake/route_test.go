package intake_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/postern-relay/postern/internal/intake"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/mailroom/mailroomtest"
	"github.com/postern-relay/postern/internal/store/storetest"
)

// deliveriesOf lists an accepted message's deliveries as route:recipients.
func (d desk) deliveriesOf(accepted outcome) string {
	var answer struct{ ID mail.ID }
	if err := json.Unmarshal([]byte(accepted.answer), &answer); err != nil {
		d.t.Fatal(err)
	}
	deliveries, err := d.Queue.Deliveries(d.t.Context(), d.key.App, answer.ID)
	if err != nil {
		d.t.Fatal(err)
	}
	var list []string
	for _, delivery := range deliveries {
		list = append(list, delivery.Route+":"+strings.Join(delivery.Recipients, ","))
	}
	return strings.Join(list, " ")
}

func TestRouting(t *testing.T) {
	var (
		org    = intake.Route{Name: "org", Kind: mail.SMTP, Match: mail.Patterns{"*.org"}}
		rest   = intake.Route{Name: "rest", Kind: mail.SMTP}
		hook   = intake.Route{Name: "hook", Kind: mail.Webhook}
		device = intake.Route{Name: "device", Kind: mail.Device, Match: mail.Patterns{"me@*"}}
	)
	routes := func(routes ...intake.Route) intake.App { return intake.App{Routes: routes} }
	senders := intake.App{Senders: mail.Patterns{"*@x.com"}}
	var crowd []string
	for i := range intake.MaxRecipients + 1 {
		crowd = append(crowd, fmt.Sprintf("u%d@x.org", i))
	}
	room := mailroomtest.New(t, storetest.Open(t), intake.Options{})
	for name, c := range map[string]struct {
		app     intake.App
		headers string
		given   intake.Submission
		want    string // deliveries, or a code
	}{
		"the first SMTP route and every other": {
			app: routes(org, rest, hook, device), headers: "From: a@x.com\nTo: b@x.org, me@x.net\nBcc: B@X.org",
			want: "device:me@x.net org:b@x.org rest:me@x.net hook:b@x.org,me@x.net",
		},
		"a given envelope":              {routes(rest), "From: a@x.com\nTo: b@x.org", intake.Submission{To: []string{"c@x.org"}}, "rest:c@x.org"},
		"one recipient without a route": {app: routes(org), headers: "From: a@x.com\nTo: b@x.org, c@x.net", want: "no_route"},
		"no recipients for a webhook":   {app: routes(hook, device), headers: "Subject: x", want: "hook:"},
		"no recipients for a match":     {app: routes(device), headers: "Subject: x", want: "no_route"},
		"no recipients for SMTP":        {app: routes(rest), headers: "From: a@x.com", want: "invalid_envelope"},
		"no sender for SMTP":            {app: routes(rest), headers: "To: b@x.org", want: "invalid_envelope"},
		"a bare name for SMTP":          {routes(rest), "From: a@x.com", intake.Submission{To: []string{"root"}}, "invalid_envelope"},
		"a bare name for a webhook":     {routes(hook), "From: MAILER-DAEMON", intake.Submission{To: []string{"root"}}, "hook:root"},
		"a line break":                  {routes(hook), "From: a@x.com", intake.Submission{To: []string{"b@x.org\r\nDATA"}}, "invalid_envelope"},
		"too many for SMTP":             {routes(rest), "From: a@x.com", intake.Submission{To: crowd}, "invalid_envelope"},
		"just enough for SMTP":          {routes(org), "From: a@x.com", intake.Submission{To: crowd[1:]}, "org:" + strings.Join(crowd[1:], " org:")},
		"no routes":                     {headers: "To: b@x.org"},
		"no routes, to be delivered":    {intake.App{}, "To: b@x.org", intake.Submission{MustDeliver: true}, "no_route"},
		"no routes, caught":             {intake.App{Catch: true}, "To: b@x.org", intake.Submission{MustDeliver: true}, ""},
		"an allowed sender":             {app: senders, headers: "From: A@X.com"},
		"another sender in the header":  {senders, "From: a@x.net", intake.Submission{From: new("a@x.com")}, "forbidden"},
		"another in the envelope":       {senders, "From: a@x.com", intake.Submission{From: new("a@x.net")}, "forbidden"},
		"another in a second From":      {app: senders, headers: "From: a@x.com\nfrom: a@x.net", want: "forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			d, s := deskIn(t, room, c.app), whole("k", c.headers+"\n\nHi.\n")
			s.From, s.To, s.MustDeliver = c.given.From, c.given.To, c.given.MustDeliver
			result := d.submit(t.Context(), s)
			got := result.name
			if got == "new" {
				got = d.deliveriesOf(result)
			}
			if got != c.want {
				t.Errorf("got %.200q, want %.200q", got, c.want)
			}
		})
	}
}
