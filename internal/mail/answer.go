package mail

import (
	"encoding/json"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/bytepool"
)

// An Answer is what a submission is answered with, and what a webhook is sent.
// It is encoded by appending, because encoding/json would scan and copy the
// message's text once more, and that can be megabytes.
type Answer struct {
	Record
	Deliveries []Delivery   // nil leaves the member out
	Message    *eml.Message // nil leaves the member out

	// Attachment, if set, appends more members to each attachment, each after
	// a comma.
	Attachment func(dst []byte, index int) []byte
}

// AppendJSON appends the answer as a JSON object.
func (a *Answer) AppendJSON(dst []byte) []byte {
	head, _ := json.Marshal(struct { // strings, numbers and present-day times cannot fail
		*Record
		Deliveries []Delivery `json:"deliveries,omitzero"`
	}{&a.Record, a.Deliveries})
	if a.Message == nil {
		return append(dst, head...)
	}
	dst = append(dst, head[:len(head)-1]...)
	dst = append(dst, `,"message":`...)
	return append(a.Message.AppendJSONWith(dst, a.Attachment), '}')
}

// MarshalJSON implements [json.Marshaler].
func (a Answer) MarshalJSON() ([]byte, error) { return a.AppendJSON(nil), nil }

// Encode returns the answer as a line of JSON, in a buffer from bytepool.
func (a *Answer) Encode() []byte {
	size := 1 << 10
	if m := a.Message; m != nil {
		text := len(m.Text) + len(m.HTML)
		size += 3<<10 + text + text/8
	}
	return append(a.AppendJSON(bytepool.Get(size)[:0]), '\n')
}
