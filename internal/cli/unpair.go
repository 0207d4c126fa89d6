package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/postern-relay/postern/link"
)

func newUnpairCommand(p *Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unpair NAME",
		Short: "End a link and delete its keys",
		Long: `Unpair tells the other device that the link has ended, and deletes this end's
keys and outbox. Messages that wait for this device are lost: receive them first.`,
		Example: `  postern unpair laptop`,
		Args:    needLinkName,
	}
	h := addLinkHome(p, cmd)
	force := cmd.Flags().Bool("force", false, "go on even if messages are unreceipted or the relay cannot be reached")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return h.useLink(args[0], func(l *link.Link) error {
			unpair := l.Unpair
			if *force {
				unpair = l.ForceUnpair
			}
			err := unpair(cmd.Context())
			if errors.Is(err, link.ErrUnreachable) || errors.Is(err, link.ErrRefused) {
				return withHint(err, "the link is kept: try again later, or use --force, and the other device is not told")
			}
			return err
		})
	}
	return cmd
}
