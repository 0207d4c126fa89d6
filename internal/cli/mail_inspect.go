package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/mailfile"
)

func newMailInspectCommand(p *Process) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show how a server would read a message, without sending it",
		Long: `Inspect parses mail offline, under the server's limits. It shows the header, the
text, the MIME tree, what had to be repaired, and how much of each limit the
message takes. For a message that would be refused it says why and where, and
exits with 1.

FILE may also be an mbox, a Maildir, a folder, or - for standard input.`,
		Example: `  postern mail inspect invoice.eml
  postern mail inspect invoice.eml --json | jq .attachments
  postern mail inspect archive.mbox --json | jq -r .subject`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return usagef("name the file to inspect, or - for standard input")
			}
			return inspectMail(cmd.Context(), p, paths, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each message as the mail API does, on one line")
	return cmd
}

func inspectMail(ctx context.Context, p *Process, paths []string, asJSON bool) error {
	listing, err := listMail(ctx, p, paths, mailfile.Stream)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(p.Stdout, 256<<10)
	total, refused := 0, 0
	for m := range listing.Messages() {
		if ctx.Err() != nil {
			return errors.Join(errors.New("interrupted"), out.Flush())
		}
		total++
		parsed, err := parseMail(m)
		switch {
		case err != nil && m.Only && len(listing.Sources) == 1:
			return err
		case err != nil:
			refused++
			p.notef("%v", err)
		case asJSON:
			if _, err := out.Write(jsonLine(p, parsed.AppendJSON(out.AvailableBuffer()))); err != nil {
				return err
			}
		default:
			if total-refused > 1 {
				fmt.Fprintln(out)
			}
			showMessage(out, messageName(m), parsed)
		}
	}
	if err := out.Flush(); err != nil || refused == 0 {
		return err
	}
	return fmt.Errorf("%d of %d messages would be refused", refused, total)
}

// parseMail says of a broken limit on which line of the file it is.
func parseMail(m mailfile.Message) (*eml.Message, error) {
	if m.Err != nil {
		return nil, fmt.Errorf("%s: %w", messageName(m), m.Err)
	}
	parsed, err := eml.Parse(m.Raw)
	if e, ok := errors.AsType[*eml.LimitError](err); ok {
		m.Line += e.Line(m.Raw)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", messageName(m), err)
	}
	return parsed, nil
}
