package device

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/queue"
	"github.com/postern-relay/postern/internal/target/outgoing"
	"github.com/postern-relay/postern/link"
)

const (
	patienceDays = 30
	// News of a receipt makes deliveries due at once, so these waits are a fallback.
	awaitReceipt = time.Hour
	awaitOutbox  = time.Minute
)

// Deliver moves the job on by one step.
func (t *Target) Deliver(ctx context.Context, job *queue.Job) []queue.Result {
	result, err := t.step(ctx, job)
	switch {
	case err != nil && ctx.Err() != nil:
		return queue.Interrupted(queue.ErrBrokenOff)
	case err != nil:
		result = stuck(err.Error(), awaitOutbox)
	}
	return []queue.Result{result}
}

func stuck(cause string, wait time.Duration) queue.Result {
	return queue.Result{Outcome: mail.OutcomeWaiting, Detail: cause, Fault: cause, RetryAfter: wait}
}

func (t *Target) step(ctx context.Context, job *queue.Job) (queue.Result, error) {
	l, err := t.link()
	if err != nil {
		return queue.Result{}, err
	}
	key, state, err := liveKey(ctx, l, job.ID)
	if err != nil {
		return queue.Result{}, err
	}
	if job.Cancelled || time.Since(job.Since) >= patienceDays*24*time.Hour {
		if state, err = l.Withdraw(ctx, key); err != nil {
			return queue.Result{}, err
		}
		if !job.Cancelled && state != link.Receipted {
			return queue.Result{
				Outcome: mail.OutcomeFailed,
				Detail:  fmt.Sprintf("no receipt in %d days; if the device took the message without saying so, a retry sends a second copy", patienceDays),
			}, nil
		}
	}
	if job.Cancelled || state == link.Receipted {
		return queue.Result{Outcome: mail.OutcomeDelivered, Detail: "receipted by the device"}, nil
	}

	if status, err := l.Status(ctx); err != nil {
		return queue.Result{}, err
	} else if status.Unpaired {
		return stuck(t.unpaired().Error(), awaitReceipt), nil
	}
	if state == link.Unknown || state == link.Failed {
		if err := enqueue(ctx, l, key, job); err != nil {
			return queue.Result{}, err
		}
	}
	result := queue.Result{Outcome: mail.OutcomeWaiting, Detail: "waiting for the device to receive it", RetryAfter: awaitOutbox}
	if state == link.Stored {
		result.RetryAfter = awaitReceipt
	} else if delay := t.delay.Load(); delay != nil && state == link.Queued {
		result = stuck(*delay, awaitOutbox)
	}
	return result, nil
}

// liveKey returns the delivery's send key and its state. The key is the
// delivery's id, until that has been given up and someone asks for a retry.
func liveKey(ctx context.Context, l *link.Link, id string) (key string, state link.State, err error) {
	for key = id; ; key += "+" {
		if state, err = l.State(ctx, key); err != nil || state != link.Withdrawn && state != link.Uncertain {
			return key, state, err
		}
	}
}

func enqueue(ctx context.Context, l *link.Link, key string, job *queue.Job) error {
	record, raw, err := job.Load(ctx)
	if err != nil {
		return err
	}
	if raw, err = outgoing.File(raw); err != nil {
		return err
	}
	file := link.FileFrom(record.ID.String()+".eml", bytes.NewReader(raw))
	file.Key = key
	_, err = l.Queue(ctx, file)
	return err
}
