package queue_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/queue"
	"github.com/postern-relay/postern/internal/store"
	"github.com/postern-relay/postern/internal/store/storetest"
	"github.com/postern-relay/postern/internal/testenv"
)

func TestAnAttemptIsRecordedFirstAndKeepsItsLease(t *testing.T) {
	inFakeTime(t, func(t *testing.T, r *rig) {
		slow := newPeer(func(ctx context.Context, _ *queue.Job) []queue.Result {
			if time.Sleep(5 * time.Minute); ctx.Err() != nil {
				return queue.Interrupted(ctx.Err())
			}
			return []queue.Result{delivered()}
		})
		out := r.route("out", mail.SMTP, slow)
		r.start(out)
		id := r.accept(out, ann)
		pass(4 * time.Minute)
		r.want(id, "queued | queued(running)")
		r.queue.SetRoutes([]queue.Route{out})
		r.check(r.store.Messages().Retry(t.Context(), r.app, id))
		pass(2 * time.Minute)
		r.want(id, "delivered | delivered(delivered)")
	})
}

func TestAStopUsesNoneOfTheSchedule(t *testing.T) {
	inFakeTime(t, func(t *testing.T, r *rig) {
		out := r.route("out", mail.SMTP, newPeer(func(ctx context.Context, _ *queue.Job) []queue.Result {
			<-ctx.Done()
			return queue.Interrupted(ctx.Err())
		}), []time.Duration{}...)
		stop := r.start(out)
		id := r.accept(out, ann)
		pass(time.Second)
		asked := time.Now()
		if stop(); time.Since(asked) > 7*time.Second {
			t.Errorf("stopping took %s", time.Since(asked))
		}
		out.Target = saying(delivered())
		r.start(out)
		pass(2 * time.Second)
		r.want(id, "delivered | delivered(interrupted delivered)")
	})
}

// away is a store that fails while it is told to.
type away struct {
	queue.Store
	gone atomic.Bool
}

func (a *away) Renew(ctx context.Context, claimed *queue.Record, term time.Duration) error {
	if a.gone.Load() {
		return db.ErrUnavailable
	}
	return a.Store.Renew(ctx, claimed, term)
}

func (a *away) Finish(ctx context.Context, claimed *queue.Record, conclude func(*queue.Record, time.Time) []*queue.Record) error {
	if a.gone.Load() {
		return db.ErrUnavailable
	}
	return a.Store.Finish(ctx, claimed, conclude)
}

func TestAResultOutlastsAnOutageOfTheStore(t *testing.T) {
	inFakeTime(t, func(_ *testing.T, r *rig) {
		flaky := &away{Store: r.store.Deliveries()}
		flaky.gone.Store(true)
		out := r.route("out", mail.SMTP, saying(delivered()))
		r.startOn(flaky, out)
		id := r.accept(out, ann)
		pass(20 * time.Second)
		flaky.gone.Store(false)
		pass(time.Minute)
		r.want(id, "delivered | delivered(delivered)")
	})
}

func TestAWorkerGivesUpBeforeItsLeaseEnds(t *testing.T) {
	inFakeTime(t, func(t *testing.T, r *rig) {
		flaky := &away{Store: r.store.Deliveries()}
		flaky.gone.Store(true)
		gaveUp := make(chan time.Time, 1)
		out := r.route("out", mail.SMTP, newPeer(func(ctx context.Context, _ *queue.Job) []queue.Result {
			<-ctx.Done()
			gaveUp <- time.Now()
			return queue.Interrupted(ctx.Err())
		}))
		r.startOn(flaky, out)
		id := r.accept(out, ann)
		pass(time.Second)
		if leaseEnd, at := *r.deliveries(id)[0].NextAttemptAt, <-gaveUp; !at.Before(leaseEnd) {
			t.Errorf("gave up at %s, and the lease ended at %s", at, leaseEnd)
		}
	})
}

func TestAReplacedWorkerWritesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		kind   mail.RouteKind
		marked bool
		story  string
	}{
		"before the marker": {mail.SMTP, false, "delivered | delivered(interrupted delivered)"},
		"after the marker":  {mail.SMTP, true, "delivered | delivered(unknown delivered)"},
		"a webhook":         {mail.Webhook, false, "delivered | delivered(unknown delivered)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			storetest.Run(t, func(t *testing.T, st *store.Store) {
				r, leases := newRig(t, st), st.Deliveries()
				out := r.route("out", test.kind, saying(delivered()), 0)
				id := r.accept(out, ann)
				claimed, _, err := leases.Claim(t.Context(), out.Lane, 1, time.Millisecond)
				r.check(err)
				frozen, marker := claimed[0], []queue.Finding{{Parts: []int{0}, Outcome: mail.OutcomeUnknown}}
				if test.marked {
					r.check(leases.Mark(t.Context(), frozen, time.Millisecond, marker))
				}

				r.start(out)
				testenv.Eventually(t, test.story, func() bool { return r.story(id) == test.story })
				for _, err := range []error{
					leases.Renew(t.Context(), frozen, time.Minute),
					leases.Mark(t.Context(), frozen, time.Minute, marker),
					leases.Finish(t.Context(), frozen, func(stored *queue.Record, now time.Time) []*queue.Record {
						stored.Hold(now, "too late")
						return nil
					}),
				} {
					if !errors.Is(err, queue.ErrLeaseLost) {
						t.Errorf("a late write returned %v", err)
					}
				}
				r.want(id, test.story)
			})
		})
	}
}

func TestNodesShareDeliveriesWithoutOverlap(t *testing.T) {
	const messages = 300
	url, smarthost := testenv.Postgres(t), saying(delivered())
	r := newRig(t, storetest.OpenWith(t, db.Options{URL: url}))
	out := r.route("out", mail.SMTP, smarthost)
	for range 3 {
		r.startOn(storetest.OpenWith(t, db.Options{URL: url}).Deliveries(), out)
	}
	var all sync.WaitGroup
	for range messages {
		all.Go(func() { r.check(r.store.Messages().Retry(t.Context(), r.app, r.accept(out, ann))) })
	}
	all.Wait()
	testenv.Eventually(t, "an empty queue", func() bool { return r.routes()[0].Depth == 0 })
	if got := len(smarthost.seen()); got != messages {
		t.Errorf("%d attempts at %d messages", got, messages)
	}
}

func TestARestoreHoldsWaitingSMTPMail(t *testing.T) {
	storetest.Run(t, func(t *testing.T, st *store.Store) {
		r := newRig(t, st)
		out, hook := r.route("out", mail.SMTP, saying(delivered())), r.route("hook", mail.Webhook, saying(delivered()))
		mailed, posted := r.accept(out, ann, bo), r.accept(hook, ann)
		if held, err := st.Deliveries().HoldSMTP(t.Context()); held != 1 || err != nil {
			t.Fatalf("held %d: %v", held, err)
		}
		r.start(out, hook)
		testenv.Eventually(t, "the webhook", func() bool { return r.story(posted) == "delivered | delivered(delivered)" })
		r.want(mailed, "unknown | unknown(unknown) | unknown(unknown)")
	})
}
