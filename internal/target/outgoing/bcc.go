// Package outgoing turns a stored message into what may leave the server.
package outgoing

import (
	"slices"
	"strings"

	"github.com/postern-relay/postern/eml"
)

// blindFields name the fields that no route passes on (RFC 5322 §3.6.3).
func blindFields() []string { return []string{"Bcc", "Resent-Bcc"} }

func isBlind(name string) bool {
	return slices.ContainsFunc(blindFields(), func(blind string) bool { return strings.EqualFold(blind, name) })
}

// Parsed returns the parsed message, less its blind recipients.
func Parsed(raw []byte) (*eml.Message, error) {
	message, err := eml.Parse(raw)
	if err != nil {
		return nil, err
	}
	message.Bcc = []eml.Address{}
	message.Headers = slices.DeleteFunc(message.Headers, func(h eml.Header) bool { return isBlind(h.Name) })
	return message, nil
}

// File returns the bytes that were received, less the blind recipients.
func File(raw []byte) ([]byte, error) {
	layout, err := eml.Split(raw)
	if err != nil {
		return nil, err
	}
	var file []byte
	next := 0
	for _, field := range layout.Fields {
		if isBlind(field.Name) {
			file, next = append(file, raw[next:field.Start]...), field.End
		}
	}
	if next == 0 {
		return raw, nil
	}
	return append(file, raw[next:]...), nil
}
