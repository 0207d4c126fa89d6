package link

import (
	"context"
	"errors"
	"time"

	"github.com/postern-relay/postern/internal/relayclient"
	"github.com/postern-relay/postern/internal/wakeup"
)

const (
	// patience is how long a transfer may stand still before a call that does not
	// persist gives up, and one that does says so.
	patience = 5 * time.Second
	// firstTries is how often to try a relay that has not yet taken anything.
	firstTries = 3
)

// backoff returns the pause after that many failures in a row.
func (m machine) backoff(failures int) time.Duration {
	const first, longest = 50 * time.Millisecond, 5 * time.Second
	pause := min(first<<min(failures-1, 16), longest)
	return pause + m.jitter(pause)
}

// A pacer decides when a loop of exchanges with the relay goes round again. It
// must be closed.
type pacer struct {
	link     *Link
	bell     *bell
	persists bool // the loop goes on until its context ends

	leave    func() // nil until it first waits
	rung     <-chan struct{}
	hasMoved bool

	// Since things last moved or went well.
	since    time.Time
	failures int
	reported bool
}

func (l *Link) newPacer(b *bell, persists bool) *pacer {
	return &pacer{link: l, bell: b, persists: persists, rung: b.next(), since: time.Now()}
}

func (p *pacer) close() {
	if p.leave != nil {
		p.leave()
	}
}

// record takes in how an exchange went, and reports whether to go on. A failure
// is the relay's, or nil if there is only more to wait for.
func (p *pacer) record(moved bool, failure error) bool {
	if moved || failure == nil && p.persists {
		p.since, p.failures, p.reported = time.Now(), 0, false
		p.hasMoved = p.hasMoved || moved
	}
	if failure != nil {
		p.failures++
	}
	hopeless := errors.Is(failure, ErrRefused) || time.Since(p.since)+relayclient.RetryAfter(failure) >= patience
	switch {
	case p.persists && hopeless && failure != nil && !p.reported:
		p.reported = true
		p.link.notice(Delayed, "%v; still trying", failure)
		return true
	case p.persists:
		return true
	case p.hasMoved || relayclient.RetryAfter(failure) > 0 && !errors.Is(failure, ErrMailboxFull):
		return !hopeless
	}
	return !hopeless && errors.Is(failure, ErrUnreachable) && p.failures < firstTries
}

// wait returns when the next exchange is due. That is soon if the last one has
// left something to do, for which no bell will ring.
func (p *pacer) wait(ctx context.Context, failure error, soon bool) {
	full := errors.Is(failure, ErrMailboxFull)
	if p.leave == nil && (p.persists || failure == nil || full) {
		p.leave = p.bell.listen()
	}
	pause := p.bell.pollInterval()
	if failure != nil {
		pause = p.link.home.backoff(p.failures)
	} else if soon {
		pause = min(pause, patience)
	}
	if !p.persists {
		pause = min(pause, patience-time.Since(p.since))
	}
	if asked := relayclient.RetryAfter(failure); asked > 0 && !full {
		pause, p.rung = asked, nil
	}
	wakeup.Await(ctx, pause, p.rung)
	p.rung = p.bell.next()
}
