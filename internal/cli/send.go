package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/postern-relay/postern/link"
)

// A sendCommand is one run of "postern send".
type sendCommand struct {
	*linkHome
	*sendPatience

	lines           bool
	files           []string
	key, supersedes string
	notify          string

	repeated int // messages whose keys the link had already taken
}

func newSendCommand(p *Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send NAME { TEXT | - | --lines | --file PATH... }",
		Short: "Send a message, files or folders over a link",
		Long: `Send saves what it is given in the link's outbox and passes it to the relay,
where it waits for the other device. "-" is all of standard input as one message.

Exit status 75 means that it is safe in the outbox but not yet at the relay (or,
with --wait, not yet receipted). Do not send it again: the next send, flush or
receive carries on.`,
		Example: `  postern send laptop "the build is done"
  postern send laptop --file report.pdf photos/ --wait
  df -h | postern send laptop - --supersedes disks
  tail -f app.log | postern send laptop --lines
  postern send laptop "invoice 1042 is paid" --key invoice-1042`,
	}
	s := &sendCommand{linkHome: addLinkHome(p, cmd), sendPatience: addSendPatience(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&s.lines, "lines", false, "send each line of standard input as a message")
	flags.StringArrayVar(&s.files, "file", nil, "send the file or folder at `PATH`, and any named after it")
	flags.StringVar(&s.key, "key", "", "send nothing if the link took `KEY` in the last 90 days; several messages get KEY#1, KEY#2, …")
	flags.StringVar(&s.supersedes, "supersedes", "", "replace the unreceipted messages that were sent with this `LABEL`")
	flags.StringVar(&s.notify, "notify", "", "have the relay wake the other device with a push of this `KIND`: alert or silent")
	cmd.Args = s.checkArguments
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if _, ofKnownFlag := errors.AsType[*pflag.InvalidValueError](err); ofKnownFlag {
			return err
		}
		return withHint(err, `run "postern send --help"; a text that begins with a dash goes last, after --`)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := s.useLink(args[0], func(l *link.Link) error { return s.run(cmd.Context(), l, args[1:]) })
		if errors.Is(err, context.Canceled) && !errors.Is(err, link.ErrQueued) && !s.lines {
			return errors.New("interrupted: nothing was sent")
		}
		return err
	}
	return cmd
}

func (s *sendCommand) checkArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return errors.New("give the link's name and what to send")
	case s.notify != "" && s.notify != "alert" && s.notify != "silent":
		return fmt.Errorf("--notify is alert or silent, not %q", s.notify)
	case s.key == "" && cmd.Flags().Changed("key"):
		return errors.New("--key is empty, so it would not keep a repeat from being sent")
	case s.lines && (len(s.files) > 0 || len(args) > 1 && !slices.Equal(args[1:], []string{"-"})):
		return withHint(errors.New("--lines reads standard input, and takes no text or file"),
			"%s < FILE", s.command("send", args[0], "--lines"))
	case s.supersedes != "" && len(s.files) > 0 && len(s.files)+len(args[1:]) > 1:
		return withHint(errors.New("with --supersedes, each path would replace the one before it"),
			"send the folder that holds them, or each under a label of its own")
	case s.lines || len(s.files) > 0:
		return nil
	case len(args) == 1:
		return withHint(errors.New("there is nothing to send"),
			`after the link's name, give a text, "-" for standard input, --lines or --file PATH`)
	case len(args) > 2:
		return withHint(errors.New("a message is one argument"), "put the text in quotes, or send files with --file")
	}
	return nil
}

func (s *sendCommand) run(ctx context.Context, l *link.Link, args []string) (err error) {
	if err := s.check(l); err != nil {
		return err
	}
	defer s.reportRepeats()
	switch {
	case s.lines:
		err = s.queueLines(ctx, l)
	case len(s.files) > 0:
		return s.sendFiles(ctx, l, append(s.files, args...))
	case args[0] == "-":
		err = s.queue(ctx, l, s.labelled(link.Stream(s.typedInput(ctx))))
	default:
		if info, err := os.Stat(args[0]); err == nil && info.Mode().IsRegular() {
			s.p.notef("hint: this sends the text %q; --file sends the file of that name", args[0])
		}
		return s.send(ctx, l, s.labelled(link.Text(args[0])))
	}
	if err != nil {
		return err
	}
	return s.flush(ctx, l)
}

// sendFiles leaves the copying out of --timeout, which would otherwise keep a
// large file from ever being taken.
func (s *sendCommand) sendFiles(ctx context.Context, l *link.Link, paths []string) error {
	messages, rereadable := make([]link.Outgoing, len(paths)), true
	for i, path := range paths {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			return withHint(fmt.Errorf("there is no file or folder %q", path),
				"nothing was sent; with --file, every argument after the link's name is a path")
		} else if err != nil {
			return err
		}
		rereadable = rereadable && (info.IsDir() || info.Mode().IsRegular())
		if messages[i] = s.labelled(link.File(path)); len(paths) > 1 {
			messages[i] = s.numbered(link.File(path), i+1)
		}
	}
	if s.timeout == 0 {
		return s.send(ctx, l, messages...)
	}
	switch err := s.queue(ctx, l, messages...); {
	case rereadable && (errors.Is(err, link.ErrOutboxFull) || errors.Is(err, link.ErrDiskFull)):
		return s.send(ctx, l, messages...) // which reads in place
	case err != nil:
		return err
	}
	return s.flush(ctx, l)
}

// labelled applies the flags to m.
func (s *sendCommand) labelled(m link.Outgoing) link.Outgoing {
	m.Key, m.Supersedes = s.key, s.supersedes
	switch s.notify {
	case "alert":
		m.Notify = link.NotifyAlert
	case "silent":
		m.Notify = link.NotifySilent
	}
	return m
}

// numbered is labelled for the nth of several messages. Each has a key of its
// own, so that a rerun sends only what the first run did not get to.
func (s *sendCommand) numbered(m link.Outgoing, n int) link.Outgoing {
	if m = s.labelled(m); m.Key != "" {
		m.Key = fmt.Sprintf("%s#%d", m.Key, n)
	}
	return m
}

// queue is for input whose pace --timeout has no say in.
func (s *sendCommand) queue(ctx context.Context, l *link.Link, messages ...link.Outgoing) error {
	result, err := l.Queue(ctx, messages...)
	s.repeated += result.Repeated
	return err
}

func (s *sendCommand) send(ctx context.Context, l *link.Link, messages ...link.Outgoing) error {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	result, err := l.Send(ctx, messages...)
	s.repeated += result.Repeated
	if err != nil && ctx.Err() != nil && !errors.Is(err, link.ErrQueued) {
		return fmt.Errorf("nothing was sent: %w", context.Cause(ctx))
	} else if err != nil {
		return err
	}
	return s.persist(ctx, l, func() error { return result.Delay })
}

func (s *sendCommand) typedInput(ctx context.Context) io.Reader {
	if isTerminal(s.p.Stdin) {
		s.p.notef("Reading from the terminal until the end of input (Ctrl-D).")
	}
	return s.p.input(ctx)
}

func (s *sendCommand) reportRepeats() {
	s.meter.clear()
	if s.repeated == 1 {
		s.p.notef("1 message was not sent again: the link has already taken its key.")
	} else if s.repeated > 1 {
		s.p.notef("%d messages were not sent again: the link has already taken their keys.", s.repeated)
	}
}
