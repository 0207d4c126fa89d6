package queue

import (
	"encoding/json"
	"time"

	"github.com/postern-relay/postern/internal/mail"
)

type event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      eventData `json:"data"`
}

type eventData struct {
	MessageID  mail.ID  `json:"message_id"`
	Route      string   `json:"route"`
	Recipients []string `json:"recipients"`
	Detail     string   `json:"detail"`
}

// events returns the records that tell the app's events route of the endings.
func (r *Record) events(now time.Time, route *Route, endings []ending) []*Record {
	if route.Events == "" || r.Task != TaskMail {
		return nil
	}
	records := make([]*Record, len(endings))
	for i, end := range endings {
		body, _ := json.Marshal(event{ // strings and a present time always encode
			Type:      "delivery." + string(end.status),
			Timestamp: now.UTC(),
			Data:      eventData{MessageID: r.Message, Route: r.Route, Recipients: r.recipientsOf(end.Parts), Detail: end.Detail},
		})
		records[i] = NewRecord(r.App, r.Message, 0, mail.Dispatch{Route: route.Events, Kind: mail.Webhook}, now)
		records[i].Task, records[i].State.Event = TaskEvent, string(body)
	}
	return records
}
