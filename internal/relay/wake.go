package relay

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/postern-relay/postern/internal/push"
	"github.com/postern-relay/postern/internal/wire"
)

const (
	wakeWorkers = 64
	wakeBacklog = 4096
	wakeTimeout = 15 * time.Second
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

// A wakeUp is a sender's wish that the reader be told of an envelope. It is
// never stored, because it holds the token that opens the registration.
type wakeUp struct {
	app       *App
	key       Key
	direction wire.Direction
	token     token
	kind      push.Kind
}

// A waker makes one attempt at each wake-up, after the put has been answered.
type waker struct {
	*Relay
	sender  push.Sender
	backlog chan wakeUp
}

func newWaker(r *Relay, sender push.Sender) *waker {
	return &waker{Relay: r, sender: sender, backlog: make(chan wakeUp, wakeBacklog)}
}

func (w *waker) enqueue(u wakeUp) {
	select {
	case w.backlog <- u:
	default:
		w.metrics.pushes.WithLabelValues(u.app.Name, "dropped").Inc()
	}
}

func (w *waker) run(ctx context.Context) {
	var workers sync.WaitGroup
	for range wakeWorkers {
		workers.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case u := <-w.backlog:
					w.metrics.pushes.WithLabelValues(u.app.Name, w.attempt(ctx, u)).Inc()
				}
			}
		})
	}
	workers.Wait()
}

func (w *waker) attempt(ctx context.Context, u wakeUp) (outcome string) {
	ctx, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	sent, err := w.send(ctx, u)
	switch {
	case errors.Is(err, push.ErrDead):
		return "dead"
	case err != nil:
		w.complain("cannot send a push wake-up", err)
		return "failed"
	case sent:
		return "sent"
	}
	return "skipped"
}

func (w *waker) send(ctx context.Context, u wakeUp) (sent bool, err error) {
	sealed, err := w.store.Registration(ctx, u.key, u.direction)
	if err != nil || sealed == nil {
		return false, err
	}
	watched := address{u.key, channel(u.direction)}
	if w.hub.attended(ctx, watched) || throttle(w.mailboxRates, u.app, watched, pushBucket, pushRate) != nil {
		return false, nil
	}
	vault, err := push.NewVault(u.token[:], u.key.mailbox(), u.direction)
	if err != nil {
		return false, err
	}
	text, err := vault.Open(sealed)
	if err != nil {
		return false, err
	}
	// The service may have been configured since, and has stricter rules then.
	device, err := w.sender.Parse(text)
	if err == nil {
		err = w.sender.Send(ctx, device, u.app.PushTopic, u.kind)
	}
	switch {
	case errors.Is(err, push.ErrNoService), errors.Is(err, push.ErrInvalid):
		return false, nil
	case errors.Is(err, push.ErrDead):
		if err := w.store.Retire(ctx, u.key, u.direction, sealed); err != nil {
			return false, err
		}
	}
	return err == nil, err
}
