package mail

import (
	"encoding/json"
	"io"

	"github.com/postern-relay/postern/eml"
)

// An Answer is what a submission is answered with, and what a webhook is sent.
// It is encoded by appending, because encoding/json would scan and copy the
// message's text once more, and that can be megabytes.
type Answer struct {
	Record
	Deliveries []Delivery   // nil leaves the member out
	Message    *eml.Message // nil leaves the member out
}

// TextSize returns the length of the message's text and HTML, which is all of
// an answer that can be large.
func (a *Answer) TextSize() int {
	if a.Message == nil {
		return 0
	}
	return len(a.Message.Text) + len(a.Message.HTML)
}

// SizeHint returns a length that the JSON of most answers stays under.
func (a *Answer) SizeHint() int { return 4<<10 + a.TextSize()*9/8 }

// AppendJSON appends the answer as a JSON object.
func (a *Answer) AppendJSON(dst []byte) []byte { return a.AppendJSONWith(dst, nil) }

// AppendJSONWith extends each attachment as [eml.Message.AppendJSONWith] does.
func (a *Answer) AppendJSONWith(dst []byte, extend func(dst []byte, index int) []byte) []byte {
	dst = a.appendHead(dst)
	if a.Message != nil {
		dst = a.Message.AppendJSONWith(dst, extend)
	}
	return append(dst, '}')
}

// WriteJSON writes what AppendJSON appends, without holding all of it at once.
func (a *Answer) WriteJSON(w io.Writer) error {
	_, err := w.Write(a.appendHead(nil))
	if err == nil && a.Message != nil {
		err = a.Message.WriteJSON(w)
	}
	if err == nil {
		_, err = io.WriteString(w, "}")
	}
	return err
}

// appendHead appends all that comes before the message.
func (a *Answer) appendHead(dst []byte) []byte {
	head, _ := json.Marshal(struct { // strings, numbers and present-day times cannot fail
		*Record
		Deliveries []Delivery `json:"deliveries,omitzero"`
	}{&a.Record, a.Deliveries})
	dst = append(dst, head[:len(head)-1]...)
	if a.Message != nil {
		dst = append(dst, `,"message":`...)
	}
	return dst
}
