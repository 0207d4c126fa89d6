// Package smtpd takes mail over SMTP (RFC 6409) and hands it to package intake.
//
// It speaks the protocol itself so that SMTP keeps the limits and guarantees of
// HTTP: a short limit on commands beside none on a message's lines, a message of
// exactly the largest size, a budget that can end an upload without its rest
// being read as commands, and an orderly stop.
package smtpd

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/intake"
	"github.com/postern-relay/postern/internal/problem"
)

// A Server answers SMTP clients.
type Server struct {
	Intake       *intake.Intake
	Authenticate func(ctx context.Context, token string) (apikey.Key, error)
	Faults       problem.Log

	Name       string      // the host's, for the greeting
	TLS        *tls.Config // nil: STARTTLS is not offered
	RequireTLS bool        // before a client may send its API key

	// Grace is how long a message on its way in may take once the server stops.
	Grace time.Duration
}

// Serve answers l's clients until ctx ends. It closes l, and returns when they have gone.
func (srv *Server) Serve(ctx context.Context, l net.Listener) {
	working, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	context.AfterFunc(ctx, func() { l.Close() })

	var sessions sync.WaitGroup
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		} else if err != nil { // out of descriptors, most likely, which passes
			srv.Faults.Fault(err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		sessions.Go(func() { srv.converse(ctx, working, conn) })
	}
	defer time.AfterFunc(srv.Grace, interrupt).Stop()
	sessions.Wait()
}
