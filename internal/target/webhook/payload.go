package webhook

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/target/outgoing"
)

// payload returns the answer to the message's submission, less what this route
// must not learn. It is the same on every attempt.
func (t *Target) payload(record mail.Record, raw []byte, recipients []string) ([]byte, error) {
	message, err := outgoing.Parsed(raw)
	if err != nil {
		return nil, err
	}
	record.Status, record.Envelope.To = mail.Queued, recipients
	answer := mail.Answer{Record: record, Message: message}
	size := answer.SizeHint()
	var extend func(dst []byte, index int) []byte
	if t.options.Inline {
		for i := range message.Attachments {
			size += base64.StdEncoding.EncodedLen(message.Attachments[i].Size)
		}
		extend = func(dst []byte, index int) []byte {
			dst = append(dst, `,"content":"`...)
			return append(base64.StdEncoding.AppendEncode(dst, message.Attachments[index].Bytes()), '"')
		}
	} else {
		extend = func(dst []byte, index int) []byte {
			link, _ := json.Marshal(fmt.Sprintf("%s/v1/messages/%s/attachments/%d", t.options.ServerURL, record.ID, index)) // a string always encodes
			return append(append(dst, `,"url":`...), link...)
		}
	}
	// The buffer is not pooled, because a transport may still be reading it
	// after an early answer.
	body := append(make([]byte, 0, size), `{"type":"message.received","timestamp":"`...)
	body = append(record.ReceivedAt.UTC().AppendFormat(body, time.RFC3339Nano), `","data":`...)
	return append(answer.AppendJSONWith(body, extend), '}'), nil
}
