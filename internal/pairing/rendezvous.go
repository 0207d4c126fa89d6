package pairing

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/postern-relay/postern/internal/relayclient"
	"github.com/postern-relay/postern/internal/seal"
	"github.com/postern-relay/postern/internal/wire"
	"github.com/postern-relay/postern/internal/words"
)

const (
	// pollInterval paces retries, and fetches where WebSockets are blocked.
	pollInterval = time.Second
	// eraseTimeout bounds tidying up. The mailbox expires anyway.
	eraseTimeout = 3 * time.Second
)

// errGone reports that the mailbox is not, or no longer, on the relay.
var errGone = errors.New("the pairing mailbox is gone")

// A rendezvous is one side's use of the mailbox that a code's public words
// name. Anyone can derive its keys, so it is trusted with nothing. Each
// direction carries two messages, under sequences 1 and 2.
type rendezvous struct {
	keys    *seal.Keys
	mailbox *relayclient.Mailbox
	out     wire.Direction
}

func newRendezvous(client *http.Client, app relayclient.App, code words.Code, out wire.Direction) (*rendezvous, error) {
	key := sha256.Sum256([]byte(label + " " + code.Public()))
	keys, err := seal.Derive(key[:], make([]byte, seal.IDSize))
	if err != nil {
		return nil, err
	}
	return &rendezvous{keys, relayclient.NewMailbox(client, app, keys.Mailbox, keys.Token[:]), out}, nil
}

// send stores this side's nth message. A retry repeats the same bytes.
func (r *rendezvous) send(ctx context.Context, n uint64, message []byte) error {
	envelope, err := r.keys.Seal(nil, wire.Header{Direction: r.out, Sequence: n}, message)
	if err != nil {
		return err
	}
	return persist(ctx, nil, func() (bool, error) {
		err := r.mailbox.Put(ctx, envelope, "")
		if relayclient.Status(err) != http.StatusConflict {
			return true, err
		}
		// Either an answer was lost, or another device came first.
		stored, err := r.read(ctx, r.out, n)
		if err == nil && !bytes.Equal(stored, message) {
			err = ErrUsed
		}
		return true, err
	})
}

// receive waits for the other side's nth message.
func (r *rendezvous) receive(ctx context.Context, n uint64) (message []byte, err error) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	woken := make(chan struct{}, 1)
	wake := func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
	watching.Go(func() {
		_ = r.mailbox.Watch(ctx, r.out.Reverse(), wake) // polling takes over
		wake()
	})
	err = persist(ctx, woken, func() (bool, error) {
		message, err = r.read(ctx, r.out.Reverse(), n)
		return message != nil, err
	})
	return message, err
}

// read returns the nth message of dir, or nil if it is not there yet.
func (r *rendezvous) read(ctx context.Context, dir wire.Direction, n uint64) ([]byte, error) {
	page, err := r.mailbox.Fetch(ctx, dir, n-1, 1)
	if err != nil {
		return nil, err
	}
	defer page.Close()
	var message []byte
	for envelope, err := range page.Envelopes() {
		if err != nil {
			return nil, err
		}
		h, plaintext, err := r.keys.Open(envelope, dir, n-1)
		if err != nil || h.Sequence != n || len(plaintext) == 0 {
			return nil, ErrTampered
		}
		message = bytes.Clone(plaintext)
	}
	return message, nil
}

// erase runs even when ctx has ended, so that Ctrl-C withdraws a code.
func (r *rendezvous) erase(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), eraseTimeout)
	defer cancel()
	_ = r.mailbox.Erase(ctx) // see eraseTimeout
}

// persist repeats try, when woken and on a timer, until it is done or fails in
// a way that waiting cannot mend.
func persist(ctx context.Context, woken <-chan struct{}, try func() (done bool, err error)) error {
	for {
		done, err := try()
		switch {
		case err == nil && done:
			return nil
		case relayclient.Status(err) == http.StatusUnauthorized:
			return errGone
		case errors.Is(err, ErrTampered), errors.Is(err, ErrUsed), relayclient.IsFinal(err):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		select {
		case <-woken:
		case <-time.After(max(pollInterval, relayclient.RetryAfter(err))):
		case <-ctx.Done():
			if err != nil {
				return fmt.Errorf("%w (%w)", context.Cause(ctx), err)
			}
			return context.Cause(ctx)
		}
	}
}
