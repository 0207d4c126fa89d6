package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/postern-relay/postern/link"
)

// A linkRow is one line of "postern links".
type linkRow struct {
	Name      string `json:"name"`
	Mode      string `json:"mode"`
	Relay     string `json:"relay"`
	Queued    int    `json:"queued"`
	Stored    int    `json:"stored"`
	Receipted int    `json:"receipted"`
	Bytes     int64  `json:"outbox_bytes"`
	Unpaired  bool   `json:"unpaired"`
}

func newLinksCommand(p *Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "links",
		Short: "List the links, and what each has yet to deliver",
		Long: `Links counts the messages sent on each link. Queued ones are only in the outbox,
stored ones wait at the relay, and receipted ones have been handled by the other
device. It does not ask the relay: "postern flush" brings the counts up to date.`,
		Args: cobra.NoArgs,
	}
	h := addLinkHome(p, cmd)
	asJSON := cmd.Flags().Bool("json", false, "print a line of JSON for each link")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return h.use(func(home *link.Home) error {
			rows, err := listLinks(cmd.Context(), home)
			switch {
			case *asJSON:
				encoder := json.NewEncoder(p.Stdout)
				for _, row := range rows {
					err = errors.Join(err, encoder.Encode(row))
				}
			case len(rows) > 0:
				err = errors.Join(err, printLinks(p.Stdout, rows))
			case err == nil:
				p.notef("%s", h.noLinks())
			}
			return err
		})
	}
	return cmd
}

// listLinks goes on past a link that cannot be read.
func listLinks(ctx context.Context, home *link.Home) (rows []linkRow, err error) {
	names, err := home.Names()
	for _, name := range names {
		if row, rowErr := describeLink(ctx, home, name); rowErr != nil {
			err = errors.Join(err, rowErr)
		} else {
			rows = append(rows, row)
		}
	}
	return rows, err
}

func describeLink(ctx context.Context, home *link.Home, name string) (linkRow, error) {
	l, err := home.Link(name)
	if err != nil {
		return linkRow{}, err
	}
	mode := "framed"
	if l.Raw() {
		mode = "raw"
	}
	s, err := l.Status(ctx)
	return linkRow{name, mode, s.Relay, s.Queued, s.Stored, s.Receipted, s.Bytes, s.Unpaired}, err
}

func printLinks(w io.Writer, rows []linkRow) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tMODE\tQUEUED\tSTORED\tRECEIPTED\tOUTBOX\tRELAY")
	for _, row := range rows {
		receipted := fmt.Sprint(row.Receipted)
		if row.Mode == "raw" {
			receipted = "-"
		}
		if row.Unpaired {
			row.Mode = "unpaired"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%s\t%s\n",
			row.Name, row.Mode, row.Queued, row.Stored, receipted, humanize.IBytes(uint64(row.Bytes)), row.Relay)
	}
	return table.Flush()
}
