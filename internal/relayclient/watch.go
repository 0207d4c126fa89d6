package relayclient

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/postern-relay/postern/internal/wire"
)

const (
	pingInterval = 25 * time.Second
	// maxWatchMessage has room for any sequence in decimal.
	maxWatchMessage = 64
)

// Watch holds one WebSocket open on dir. It calls wake, which must not block,
// when the socket opens and whenever the relay announces an envelope. It
// returns why the socket ended, which is never nil and says nothing certain
// about the mailbox.
func (m *Mailbox) Watch(ctx context.Context, dir wire.Direction, wake func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(ErrStalled) })
	defer watchdog.Stop()

	conn, resp, err := websocket.Dial(ctx, m.url+"/"+dir.String()+"/watch", &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		HTTPClient:   m.client,
		HTTPHeader:   http.Header{"Authorization": {m.authorization}},
		Subprotocols: []string{wire.Subprotocol},
	})
	switch {
	case err != nil && resp == nil:
		return unreachable(err)
	case err != nil:
		return newStatusError(resp)
	}
	defer conn.CloseNow() //nolint:errcheck // nothing is left to do about it
	conn.SetReadLimit(maxWatchMessage)

	pinging := make(chan struct{})
	go func() {
		defer close(pinging)
		ping(ctx, conn)
	}()
	defer func() {
		cancel(nil)
		<-pinging
	}()

	wake()
	for {
		watchdog.Reset(pingInterval + patience)
		_, message, err := conn.Read(ctx)
		if err != nil {
			return watchEnded(ctx, err)
		}
		if string(message) != "pong" {
			wake()
		}
	}
}

// ping tells the relay that a reader is here, which also holds back pushes.
// A write that fails closes conn, so the reader learns of it.
func ping(ctx context.Context, conn *websocket.Conn) {
	for conn.Write(ctx, websocket.MessageText, []byte("ping")) == nil {
		select {
		case <-time.After(pingInterval):
		case <-ctx.Done():
			return
		}
	}
}

func watchEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if status := websocket.CloseStatus(err); status >= 0 {
		return fmt.Errorf("the relay closed the watch with %d", status)
	}
	return unreachable(err)
}
