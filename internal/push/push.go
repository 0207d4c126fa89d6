// Package push wakes a sleeping device through Apple's or Google's push
// service. A wake-up carries a tag and a fixed text that the device chose, and
// nothing of the envelope that caused it.
package push

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// A Kind says whether the device's user should notice a wake-up.
type Kind string

// The values of the X-Relay-Notify header.
const (
	Alert  Kind = "alert"
	Silent Kind = "silent"
)

// lifetime is how long a service keeps trying to reach the device.
func (k Kind) lifetime() time.Duration {
	if k == Alert {
		return 7 * 24 * time.Hour
	}
	return time.Hour
}

var (
	// ErrDead means that the service will never accept this registration again.
	ErrDead = errors.New("the device is no longer registered")
	// ErrNoService means that the registration names a service without credentials here.
	ErrNoService = errors.New("the push service is not configured")
)

// A Sender holds the services that a relay has credentials for. Either may be nil.
type Sender struct {
	APNs *APNs
	FCM  *FCM
}

// Send makes one attempt to wake a device. The topic is its app's bundle id.
// An error never quotes the device's token.
func (s Sender) Send(ctx context.Context, to Registration, topic string, kind Kind) error {
	switch {
	case s.isAPNs(to.Service):
		return s.APNs.send(ctx, to, topic, kind)
	case s.isFCM(to.Service):
		return s.FCM.send(ctx, to, kind)
	}
	return ErrNoService
}

func (s Sender) isAPNs(service string) bool { return service == "apns" && s.APNs != nil }
func (s Sender) isFCM(service string) bool  { return service == "fcm" && s.FCM != nil }

type object = map[string]any

const maxReply = 64 << 10

// post sends a request and fills reply from the answer, if that is JSON.
func post(ctx context.Context, client *http.Client, address string, header http.Header, body io.Reader, reply any) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, body)
	if err != nil {
		return 0, withoutURL(err)
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return 0, withoutURL(err)
	}
	defer response.Body.Close()
	// Success may have no body, and a proxy's error page has no reason to give.
	_ = json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(reply)
	return response.StatusCode, nil
}

// withoutURL keeps device tokens, which APNs takes in the path, out of logs.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// A credential is a provider's bearer token, reused until it is old or refused.
type credential struct {
	keep  time.Duration
	issue func(context.Context) (string, error)

	mu     sync.Mutex // held while issuing: both services punish a burst of new tokens
	token  string
	issued time.Time
}

func (c *credential) get(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token == "" || time.Since(c.issued) >= c.keep {
		token, err := c.issue(ctx)
		if err != nil {
			return "", err
		}
		c.token, c.issued = token, time.Now()
	}
	return c.token, nil
}

// drop forgets a refused token, unless it has been replaced already.
func (c *credential) drop(token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token == token {
		c.token = ""
	}
}
