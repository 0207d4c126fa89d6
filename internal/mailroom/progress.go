package mailroom

import (
	"context"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/mail"
)

// Progress returns a message's record and deliveries without loading its content.
func (s *Service) Progress(ctx context.Context, key apikey.Key, id string) (mail.Record, []mail.Delivery, error) {
	parsed, err := reach(key, apikey.Read, id)
	if err != nil {
		return mail.Record{}, nil, err
	}
	var m Message
	if m.Record, err = s.Store.Record(ctx, key.App, parsed); err != nil {
		return mail.Record{}, nil, err
	}
	deliveries, err := s.Deliveries(ctx, key, &m)
	return m.Record, deliveries, err
}
