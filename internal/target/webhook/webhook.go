// Package webhook posts mail and delivery events as Standard Webhooks
// (https://www.standardwebhooks.com).
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/postern-relay/postern/internal/egress"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/queue"
)

const (
	defaultTimeout = 30 * time.Second
	maxReplyHeader = 64 << 10
	// idleTime is under the five seconds after which many servers close an idle
	// connection, so that a request seldom crosses such a close.
	idleTime = 4 * time.Second
)

// Options are a route's settings.
type Options struct {
	URL     *url.URL
	Secret  Secret
	Guard   egress.Guard
	TLS     *tls.Config
	Timeout time.Duration // for the whole exchange; 0 for the default

	// Inline puts attachments in the payload. Otherwise it links to them at ServerURL.
	Inline    bool
	ServerURL string
}

// A Target is a webhook route. It implements [queue.Target].
type Target struct {
	options Options
	// transport is used without a client, which would follow redirects and put
	// the URL, with any token in it, into errors.
	transport *http.Transport
}

// New returns a target, which connects when it has something to post.
func New(options Options) *Target {
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	return &Target{options: options, transport: &http.Transport{
		DialContext:            options.Guard.DialContext,
		TLSClientConfig:        options.TLS.Clone(),
		TLSHandshakeTimeout:    options.Timeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: options.Timeout / 2},
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxReplyHeader,
		MaxIdleConnsPerHost:    1 << 10, // the route's concurrency is the limit
		IdleConnTimeout:        idleTime,
		WriteBufferSize:        32 << 10,
	}}
}

// Deliver posts the job's message or event.
func (t *Target) Deliver(ctx context.Context, job *queue.Job) []queue.Result {
	body := job.Event
	if body == nil {
		record, raw, err := job.Load(ctx)
		if err != nil {
			return queue.Interrupted(err)
		}
		if body, err = t.payload(record, raw, job.Recipients); err != nil {
			return []queue.Result{{Outcome: mail.OutcomeFailed, Detail: err.Error()}}
		}
	}
	return []queue.Result{t.post(ctx, job.ID, body)}
}

func (t *Target) post(ctx context.Context, id string, body []byte) queue.Result {
	bounded, cancel := context.WithTimeout(ctx, t.options.Timeout)
	defer cancel()
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(bounded, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(traced, http.MethodPost, t.options.URL.String(), bytes.NewReader(body))
	if err != nil {
		return queue.Result{Outcome: mail.OutcomeFailed, Detail: "the route's url cannot be requested"}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "postern")
	if user := t.options.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	t.options.Secret.sign(request.Header, id, time.Now(), body)

	response, err := t.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		return judge(response)
	}
	cause := fmt.Sprintf("%s: %v", egress.Peer(t.options.URL), t.explain(bounded, err))
	result := queue.Result{Outcome: mail.OutcomeDeferred, Detail: "cannot connect to " + cause}
	if connected.Load() {
		result = queue.Result{Outcome: mail.OutcomeUnknown, Detail: "no answer from " + cause}
	}
	switch {
	case ctx.Err() == nil:
		result.Fault = result.Detail
	case !connected.Load():
		return queue.Interrupted(queue.ErrBrokenOff)[0]
	}
	return result
}

func (t *Target) explain(bounded context.Context, err error) error {
	switch bounded.Err() {
	case context.DeadlineExceeded:
		return fmt.Errorf("timed out after %s", t.options.Timeout)
	case context.Canceled:
		return queue.ErrBrokenOff
	}
	return err
}

// Check connects to the endpoint and verifies its certificate.
func (t *Target) Check(ctx context.Context) []queue.Probe {
	o := &t.options
	return []queue.Probe{{Peer: egress.Peer(o.URL), Err: o.Guard.Probe(ctx, o.URL, o.TLS)}}
}

// Run closes the target's connections when ctx ends.
func (t *Target) Run(ctx context.Context, _ func()) {
	<-ctx.Done()
	t.transport.CloseIdleConnections()
}
