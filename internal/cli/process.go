package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/postern-relay/postern/internal/printable"
)

// A Process is all that a command takes from its surroundings. Results go to
// Stdout; progress, hints and errors go to Stderr.
type Process struct {
	Args   []string // the program's name, then its arguments
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	Getenv func(name string) string
}

// input returns Stdin as a reader that fails when ctx ends, so that a command
// waiting for input obeys Ctrl-C. It reads ahead: call it once.
func (p *Process) input(ctx context.Context) io.Reader {
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer stop()
		_, err := io.Copy(w, p.Stdin)
		w.CloseWithError(err)
	}()
	return r
}

// notef tells the user something that is not a result.
func (p *Process) notef(format string, args ...any) {
	fmt.Fprintln(p.Stderr, printable.Text(fmt.Sprintf(format, args...)))
}

// isTerminal reports whether one of a Process's streams is a terminal.
func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
