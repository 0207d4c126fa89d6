package relay

import (
	"net/http"

	"github.com/postern-relay/postern/internal/push"
)

func (q *request) register() error {
	body, err := q.readBody()
	if err != nil {
		return err
	}
	defer body.release()
	if _, err := q.waker.sender.Parse(body.data); err != nil {
		return errBadRequest
	}
	if err := q.spend(registerBucket, registerRate); err != nil {
		return q.ifAuthorized(err)
	}
	vault, err := push.NewVault(q.token[:], q.key.mailbox(), q.direction)
	if err != nil {
		return err
	}
	return q.setRegistration(vault.Seal(body.data))
}

func (q *request) unregister() error { return q.setRegistration(nil) }

func (q *request) setRegistration(sealed []byte) error {
	if err := q.store.Register(q.http.Context(), q.access, q.direction, sealed); err != nil {
		return err
	}
	return q.answer(http.StatusNoContent)
}
