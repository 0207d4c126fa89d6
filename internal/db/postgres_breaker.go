package db

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// A breaker makes every request fail at once while the server is known to be
// away. One that has lost power closes no connection, so each query would wait
// for its own deadline, and its connection would hold a place in the pool for longer.
type breaker struct {
	next pgconn.DialFunc

	mu   sync.Mutex
	live context.Context // ends when the breaker trips
	end  context.CancelCauseFunc
}

func newBreaker(next pgconn.DialFunc) *breaker {
	b := &breaker{next: next}
	b.reset()
	return b
}

// trip closes the connections, and refuses new ones until reset.
func (b *breaker) trip(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.end(errors.New("not tried, after: " + cause.Error())) // not wrapped: a timeout there is no request's own
}

func (b *breaker) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.live == nil || b.live.Err() != nil {
		b.live, b.end = context.WithCancelCause(context.Background())
	}
}

func (b *breaker) dial(ctx context.Context, network, address string) (net.Conn, error) {
	b.mu.Lock()
	live := b.live
	b.mu.Unlock()
	if live.Err() != nil {
		return nil, context.Cause(live)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(live, cancel)()
	conn, err := b.next(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return breakableConn{conn, context.AfterFunc(live, func() { conn.Close() })}, nil
}

type breakableConn struct {
	net.Conn
	forget func() bool
}

func (c breakableConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
