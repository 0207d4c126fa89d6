package link

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/postern-relay/postern/internal/outbox"
)

// Send is [Link.Queue] and then [Link.Flush]. A nil error means that the
// messages are safe, even if [Result.Delay] says that they have yet to reach
// the relay. An error from queuing means that none will be sent. [ErrChanged]
// and, from a relay, [ErrTooLarge] concern one message, and the rest go on.
//
// A file that does not fit in the outbox is read where it is, and Send waits
// for its receipt. If that wait is cut short, the error wraps [ErrQueued], and
// a later flush carries on as long as the file stays as it is.
func (l *Link) Send(ctx context.Context, messages ...Outgoing) (Result, error) {
	q := queuing{Link: l, mayReadInPlace: true}
	if err := q.run(ctx, messages); err != nil {
		return Result{}, err
	}
	result := Result{Repeated: q.repeated}
	err := l.pump(ctx, goal{ids: q.added, receipted: q.inPlace, persists: q.inPlace})
	if errors.Is(err, ErrQueued) {
		l.news.ring() // for Run to carry on
		if !q.inPlace {
			result.Delay, err = err, nil
		}
	}
	return result, err
}

// Flush reads the other device's receipts, and puts at the relay all that the
// outbox holds and the relay does not. It gives up, with [ErrQueued] and the
// cause, once nothing has moved for a few seconds.
func (l *Link) Flush(ctx context.Context) error { return l.pump(ctx, goal{}) }

// Drain is [Link.Flush] that gives up only when ctx ends.
func (l *Link) Drain(ctx context.Context) error { return l.pump(ctx, goal{persists: true}) }

// Wait is [Link.Drain] that goes on until all that the outbox holds now has been
// receipted. A raw link has no receipts.
func (l *Link) Wait(ctx context.Context) error {
	if l.Raw() {
		return fmt.Errorf("receipts need a framed link: %w", ErrRaw)
	}
	return l.pump(ctx, goal{receipted: true, persists: true})
}

// Run keeps the outbox moving, whoever adds to it, and outlasts every failure of
// the relay. It returns when ctx ends, the link does, or this device fails.
func (l *Link) Run(ctx context.Context) error {
	pace := l.newPacer(l.news, true)
	defer pace.close()
	var tidied time.Time
	for s := (step{Link: l, through: math.MaxUint64}); ; {
		err := s.run(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil && !isRelayFailure(err) {
			return err
		}
		if time.Since(tidied) >= pollWatched {
			_ = l.outbox.Tidy(ctx) // the next step meets any failure too
			tidied = time.Now()
		}
		pace.record(s.moved, err)
		pace.wait(ctx, err, s.unverified)
	}
}

// A goal is where some messages should get to.
type goal struct {
	ids       outbox.Span // if empty, of all that the outbox holds at the start
	receipted bool        // and not only stored
	persists  bool
}

func (g goal) reached(v outbox.View) bool {
	next := v.Unsent
	if g.receipted {
		next = v.Held.First
	}
	return next == 0 || next > g.ids.Last
}

// failures returns the errors of the goal's messages that were given up.
func (g goal) failures(v outbox.View) (err error) {
	for _, f := range v.Failures {
		if g.ids.First <= f.ID && f.ID <= g.ids.Last {
			err = errors.Join(err, notSent(f))
		}
	}
	return err
}

// pump takes steps until g is reached.
func (l *Link) pump(ctx context.Context, g goal) error {
	justQueued := g.ids != outbox.Span{}
	if !justQueued {
		v, err := l.outbox.View(ctx)
		if err != nil {
			return l.stateError(err)
		}
		g.ids = v.Held
	}
	pace := l.newPacer(l.news, g.persists)
	defer pace.close()
	var cause error // of the latest delay
	for s := (step{Link: l, through: g.ids.Last, mayIdle: justQueued && !g.receipted}); ; pace.wait(ctx, cause, s.unverified) {
		err := s.run(ctx)
		switch {
		case err == nil && g.reached(s.view):
			return g.failures(s.view)
		case errors.Is(err, ErrUnpaired) && g.receipted && g.ids.Last > 0 && g.reached(s.view):
			return g.failures(s.view) // the goodbye came with the receipt
		case errors.Is(err, ErrUnpaired), errors.Is(err, ErrNotFound):
			return err
		case g.ids.Last == 0 && isRelayFailure(err):
			return nil // there was nothing to send
		case ctx.Err() != nil && cause != nil:
			return queued(fmt.Errorf("%w (%w)", cause, context.Cause(ctx)))
		case ctx.Err() != nil:
			return queued(fmt.Errorf("not yet %s (%w)", g, context.Cause(ctx)))
		case err != nil && !isRelayFailure(err), !pace.record(s.moved, err):
			return queued(err)
		}
		cause = err
	}
}

func (g goal) String() string {
	if g.receipted {
		return "receipted"
	}
	return "at the relay"
}

// A step is an exchange with the relay about the outbox, under the send lock. It
// ends when it would have to wait, and can then be run again.
type step struct {
	*Link
	through uint64 // the last id that it needs to store
	mayIdle bool   // do nothing if another call has stored the messages meanwhile

	verified   time.Time      // when the relay was last seen to hold what it was given
	unverified bool           // it has been given more since, or a look was put off
	furthest   *outbox.Parcel // of those stored
	view       outbox.View
	moved      bool
}

func (s *step) run(ctx context.Context) error {
	s.moved = false
	unlock, err := s.sendLock.Lock(ctx)
	if err != nil {
		return s.stateError(err)
	}
	defer unlock()
	return s.exchange(ctx)
}

func (s *step) exchange(ctx context.Context) (err error) {
	if s.view, err = s.outbox.View(ctx); err != nil {
		return s.stateError(err)
	} else if s.view.Ended {
		return ErrUnpaired
	} else if s.mayIdle && !s.unfinished() {
		return nil
	}
	return s.stateError(s.withClaims(ctx, func(again bool) error {
		if s.Raw() {
			return s.sendRaw(ctx)
		} else if again {
			s.verified = time.Time{}
		}
		return s.sendFramed(ctx)
	}))
}

func (s *step) unfinished() bool { return s.view.Unsent != 0 && s.view.Unsent <= s.through }

// survive reports a message that the outbox has given up, which need not stop
// the others. It returns any other error.
func (s *step) survive(ctx context.Context, err error) error {
	if f, ok := errors.AsType[*outbox.NotSentError](err); ok {
		s.notice(NotSent, "%v", notSent(*f))
		s.view, err = s.outbox.View(ctx)
	}
	return err
}
