package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/printable"
	"github.com/postern-relay/postern/mailclient"
)

// submitted is what a report needs to know of a message.
type submitted struct {
	name  string
	bytes int64
	lone  bool // it is all that this run sends
}

// unreadable is the error of a message that never went to the server.
type unreadable struct{ error }

func (e unreadable) Unwrap() error { return e.error }

// A tally reports the results of "mail submit" as they come, and sums them up.
type tally struct {
	p    *Process
	json bool

	mu                              sync.Mutex
	bar                             *progressbar.ProgressBar // nil off a terminal
	sent, replayed, refused, unsent int
	stored                          bool  // the app has no routes
	stopped                         bool  // some messages were not tried
	refusal                         error // the last one
	failure                         error // why the unsent were not sent
	rerunKey                        string
}

func newTally(p *Process, asJSON bool, totalBytes int64) *tally {
	t := &tally{p: p, json: asJSON}
	// The lines of JSON would tear a bar on the same terminal.
	if isTerminal(p.Stderr) && (!asJSON || !isTerminal(p.Stdout)) && totalBytes > 0 {
		t.bar = progressbar.NewOptions64(totalBytes,
			progressbar.OptionSetWriter(p.Stderr),
			progressbar.OptionSetDescription("submitting"),
			progressbar.OptionShowBytes(true),
			progressbar.OptionSetWidth(25),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish(),
		)
	}
	return t
}

func (t *tally) add(m submitted, r mailclient.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.json {
		t.printJSON(r)
	}
	_, local := errors.AsType[unreadable](r.Err)
	switch {
	case r.Err == nil:
		t.accepted(m, r.Receipt)
	case local || mailclient.Refused(r.Err):
		t.refused++
		t.refusal = r.Err
		t.note("refused %s: %s", m.name, printable.Line(r.Err.Error()))
	default:
		t.unsent++
		if t.failure == nil || mailclient.MessageSpecific(t.failure) {
			t.failure = r.Err
		}
		if e, ok := errors.AsType[*mailclient.SubmitError](r.Err); ok && m.lone {
			t.rerunKey = e.Key
		} else if mailclient.MessageSpecific(r.Err) {
			t.note("not sent %s: %s", m.name, printable.Line(r.Err.Error()))
		}
	}
	if t.bar != nil && !m.lone {
		_ = t.bar.Add64(m.bytes) // fails only if a file grew, which spoils just the bar
	}
}

func (t *tally) accepted(m submitted, r *mailclient.Receipt) {
	if r.Replayed {
		t.replayed++
	} else {
		t.sent++
	}
	t.stored = t.stored || r.Status == mailclient.Stored
	if m.lone && !t.json {
		fmt.Fprintln(t.p.Stdout, printable.Line(r.ID))
	}
}

func (t *tally) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
}

func (t *tally) note(format string, args ...any) {
	if t.bar != nil {
		_ = t.bar.Clear() // the note matters, not the bar
	}
	t.p.notef(format, args...)
}

// printJSON prints the server's answer, if it gave one.
func (t *tally) printJSON(r mailclient.Result) {
	var answer []byte
	if r.Err == nil {
		answer = r.Receipt.JSON
	} else if problem, ok := errors.AsType[*mailclient.Problem](r.Err); ok {
		answer = problem.JSON
	} else if _, ok := errors.AsType[unreadable](r.Err); ok {
		answer = localProblem(r.Err)
	}
	var line bytes.Buffer
	if json.Compact(&line, answer) == nil {
		line.WriteByte('\n')
		_, _ = line.WriteTo(t.p.Stdout) // a rerun prints the same answers
	}
}

// localProblem words a refusal that was plain without asking as the server
// would. It returns nil for other errors.
func localProblem(err error) []byte {
	problem := map[string]any{"status": 422, "code": mailclient.CodeInvalidEmail, "detail": err.Error(), "retryable": false}
	if e, ok := errors.AsType[*eml.LimitError](err); ok {
		problem["status"], problem["code"] = 413, mailclient.CodePayloadTooLarge
		problem["limit"], problem["maximum"] = e.Limit, e.Maximum
	} else if _, ok := errors.AsType[*eml.InvalidError](err); !ok {
		return nil
	}
	text, _ := json.Marshal(problem) // strings and numbers cannot fail
	return text
}

// finish prints the count and returns the command's error.
func (t *tally) finish() error {
	count := fmt.Sprintf("%d sent, %d already sent, %d refused", t.sent, t.replayed, t.refused)
	if t.unsent > 0 {
		count += fmt.Sprintf(", %d not confirmed", t.unsent)
	}
	if t.stopped {
		count += "; the rest were not tried"
	}
	t.note("%s", count)
	if t.stored {
		t.note("the app has no routes, so the server keeps this mail and delivers it nowhere")
	}

	switch {
	case t.failure != nil && !mailclient.Temporary(t.failure):
		return hinted(t.failure)
	case t.failure != nil || t.stopped:
		rerun := "run the same command again; it sends only what is missing"
		if t.rerunKey != "" {
			rerun = "to try again with no risk of a duplicate, run it with --idempotency-key " + shellWord(t.rerunKey)
		}
		if hint := submitHint(t.failure); hint != "" {
			rerun = hint + "\nhint: " + rerun
		}
		return withStatus(exitTemporary, withHint(cmp.Or(t.failure, errors.New("interrupted")), "%s", rerun))
	case t.refused > 0:
		return withHint(errors.New("some mail was refused"), "%s", cmp.Or(submitHint(t.refusal),
			`"postern mail inspect FILE" shows how a file is read; a rerun sends only what is missing`))
	}
	return nil
}
