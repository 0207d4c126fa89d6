package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
)

// modelSlots is the setting relay.envelopes, small enough to be met often.
const modelSlots = 3

// A step is one request about a mailbox or an idempotency key.
type step struct {
	subject  string // which one; subjects do not affect each other
	verb     string // claim, put, fetch, prune, erase or submit
	token    int    // 1 or 2, since two tokens contend for each mailbox
	sequence uint64
	payload  string
}

// An outcome is what a client learnt from a step. The status is 0 if the step
// may or may not have taken effect.
type outcome struct {
	status   int
	last     uint64 // X-Relay-Last
	payloads string
	id       string // of a message
	replayed bool
}

// modelState is a mailbox or an idempotency key as a single server without
// faults or concurrency would hold it.
type modelState struct {
	owner   int
	last    uint64
	waiting [modelSlots]struct {
		sequence uint64
		payload  string
	}
	count int

	message, id string // id is empty until a client has seen it
}

func (s modelState) relay(in step) (modelState, outcome) {
	switch {
	case in.verb == "claim" && s.owner == 0:
		return modelState{owner: in.token}, outcome{status: http.StatusCreated}
	case in.verb == "claim" && s.owner != in.token:
		return s, outcome{status: http.StatusForbidden}
	case s.owner != in.token:
		return s, outcome{status: http.StatusUnauthorized}
	}
	switch in.verb {
	case "put":
		if in.sequence <= s.last {
			return s, outcome{status: http.StatusConflict, last: s.last}
		}
		if s.count == modelSlots {
			return s, outcome{status: http.StatusInsufficientStorage}
		}
		s.waiting[s.count].sequence, s.waiting[s.count].payload = in.sequence, in.payload
		s.count, s.last = s.count+1, in.sequence
		return s, outcome{status: http.StatusCreated}
	case "fetch":
		var payloads []string
		for _, envelope := range s.waiting[:s.count] {
			payloads = append(payloads, envelope.payload)
		}
		return s, outcome{status: http.StatusOK, last: s.last, payloads: fmt.Sprint(payloads)}
	case "prune":
		kept := modelState{owner: s.owner, last: s.last}
		for _, envelope := range s.waiting[:s.count] {
			if envelope.sequence > in.sequence {
				kept.waiting[kept.count] = envelope
				kept.count++
			}
		}
		s = kept
	case "erase":
		s = modelState{}
	}
	return s, outcome{status: http.StatusNoContent}
}

func (s modelState) mail(in step, seenID string) (modelState, outcome) {
	if s.message != "" && s.message != in.payload {
		return s, outcome{status: http.StatusConflict}
	}
	replayed := s.message != ""
	if s.message = in.payload; s.id == "" {
		s.id = seenID
	}
	return s, outcome{status: http.StatusCreated, id: s.id, replayed: replayed}
}

// oneServer is what a cluster must not be distinguishable from. A step of
// unknown outcome never returns, so the checker may put it last: no effect.
func oneServer() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return modelState{} },
		Step: func(state, input, output any) (bool, any) {
			before, in, got := state.(modelState), input.(step), output.(outcome)
			after, want := before.relay(in)
			if in.verb == "submit" {
				after, want = before.mail(in, got.id)
			}
			return got.status == 0 || got == want, after
		},
	}
}

// bySubject splits a history into parts that can be checked apart.
func bySubject(history []porcupine.Operation) [][]porcupine.Operation {
	parts := map[string][]porcupine.Operation{}
	for _, op := range history {
		subject := op.Input.(step).subject
		parts[subject] = append(parts[subject], op)
	}
	return slices.Collect(maps.Values(parts))
}

func TestTheModelRefusesWhatAClusterCouldGetWrong(t *testing.T) {
	created, unknown := outcome{status: http.StatusCreated}, outcome{}
	claim, put, fetch := step{verb: "claim", token: 1}, step{verb: "put", token: 1, sequence: 1, payload: "a"}, step{verb: "fetch", token: 1}
	empty, holding := outcome{status: http.StatusOK, payloads: "[]"}, outcome{status: http.StatusOK, last: 1, payloads: "[a]"}
	submit := step{verb: "submit", payload: "a"}
	for name, turns := range map[string][]any{
		"two owners":             {claim, created, step{verb: "claim", token: 2}, created},
		"a sequence used twice":  {claim, created, put, created, put, created},
		"a lost envelope":        {claim, created, put, created, fetch, empty},
		"an envelope that fades": {claim, created, put, unknown, fetch, holding, fetch, empty},
		"two messages for a key": {submit, outcome{status: http.StatusCreated, id: "1"}, submit, outcome{status: http.StatusCreated, id: "2"}},
	} {
		var history []porcupine.Operation
		for i := 0; i < len(turns); i += 2 {
			history = append(history, porcupine.Operation{Input: turns[i], Output: turns[i+1], Call: int64(i), Return: int64(i + 1)})
		}
		if !porcupine.CheckOperations(oneServer(), history[:len(history)-1]) || porcupine.CheckOperations(oneServer(), history) {
			t.Errorf("%s: want the last step refused, and no other", name)
		}
	}
}
