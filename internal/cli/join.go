package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postern-relay/postern/internal/pairing"
	"github.com/postern-relay/postern/internal/relayclient"
	"github.com/postern-relay/postern/internal/words"
	"github.com/postern-relay/postern/link"
)

func newJoinCommand(p *Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join NAME --relay HOST_OR_APP_URL",
		Short: "Finish a link with the other device's code",
		Long: `Join asks for the five words that "postern pair" shows on the other device, or
reads them from standard input. It also takes the "zerobyte:1?…" text of a raw
link. NAME is what this device will call the link.

For words on a postern server, its host is enough. Otherwise give the app URL.`,
		Example: `  postern join desktop --relay post.example.com
  postern join phone --relay "$APP_URL" < pairing-text.txt`,
		Args: refuseCodeArgument,
	}
	h := addLinkHome(p, cmd)
	relay := cmd.Flags().String("relay", "", "the relay's `HOST_OR_APP_URL`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *relay == "" {
			return withHint(usagef("--relay is missing"), `"postern pair" shows it on the other device`)
		}
		if _, err := relayclient.ParseRelay(*relay); err != nil {
			return usagef("--relay: %w", err)
		}
		return h.use(func(home *link.Home) error {
			return h.explainPairing(h.join(cmd.Context(), home, args[0], *relay), args[0])
		})
	}
	return cmd
}

func refuseCodeArgument(cmd *cobra.Command, args []string) error {
	isCode := func(arg string) bool {
		_, err := words.Parse(arg)
		return err == nil || pairing.IsRaw(arg)
	}
	if len(args) > 1 || slices.ContainsFunc(args, isCode) {
		return withHint(errors.New("the code cannot be an argument, where other users could see it"),
			"give only a name for the link, and enter the code when asked")
	}
	return needLinkName(cmd, args)
}

// join takes the first line that is not blank, so it can follow "pair" in a
// pipe. A person who mistypes is asked again, as no guess has been spent.
func (h *linkHome) join(ctx context.Context, home *link.Home, name, relay string) error {
	if _, err := home.Link(name); err == nil {
		return fmt.Errorf("%s: %w", name, link.ErrExists)
	} else if !errors.Is(err, link.ErrNotFound) {
		return err
	}
	interactive := isTerminal(h.p.Stdin)
	lines := bufio.NewScanner(transform.NewReader(h.p.input(ctx), unicode.BOMOverride(transform.Nop)))
	for {
		if interactive {
			fmt.Fprint(h.p.Stderr, "Code from the other device: ")
		}
		if !lines.Scan() {
			return cmp.Or(lines.Err(), fmt.Errorf("%w: standard input is empty", link.ErrBadCode))
		}
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		_, err := home.Join(ctx, name, relay, lines.Text())
		if err == nil {
			h.welcome(name)
		}
		if !interactive || !errors.Is(err, link.ErrBadCode) {
			return err
		}
		h.p.notef("%v", err)
	}
}
