package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern-relay/postern/link"
)

func newFlushCommand(p *Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "flush NAME",
		Short: "Send what a link's outbox holds",
		Long: `Flush passes the outbox to the relay, sends again what the relay has lost, and
reads receipts. Send and receive do this too.

Exit status 75 means that something is not yet at the relay (or, with --wait,
not yet receipted). It stays safe in the outbox.`,
		Example: `  postern flush laptop
  postern flush laptop --wait --timeout 10m`,
		Args: needLinkName,
	}
	h, patience := addLinkHome(p, cmd), addSendPatience(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return h.useLink(args[0], func(l *link.Link) error {
			if err := patience.check(l); err != nil {
				return err
			}
			return patience.flush(cmd.Context(), l)
		})
	}
	return cmd
}

// A sendPatience is how far, and for how long, a command sees its messages on.
type sendPatience struct {
	wait    bool
	timeout time.Duration
}

func addSendPatience(cmd *cobra.Command) *sendPatience {
	var s sendPatience
	cmd.Flags().BoolVar(&s.wait, "wait", false, "wait until the other device has receipted everything")
	cmd.Flags().DurationVar(&s.timeout, "timeout", 0, "keep trying for `DURATION`, such as 30s or 10m, and no longer")
	return &s
}

// check comes before anything is queued.
func (s *sendPatience) check(l *link.Link) error {
	switch {
	case s.timeout < 0:
		return usagef("--timeout is negative")
	case s.wait && l.Raw():
		return withHint(usagef("--wait: a raw link has no receipts"), "--timeout keeps trying until the relay has everything")
	}
	return nil
}

func (s *sendPatience) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("--timeout %v has passed", s.timeout))
}

func (s *sendPatience) flush(ctx context.Context, l *link.Link) error {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	return s.persist(ctx, l, func() error { return l.Flush(ctx) })
}

// persist waits as the flags ask. Without them, the outcome is that of once.
func (s *sendPatience) persist(ctx context.Context, l *link.Link, once func() error) error {
	switch {
	case s.wait:
		return l.Wait(ctx)
	case s.timeout > 0:
		return l.Drain(ctx)
	}
	return once()
}
