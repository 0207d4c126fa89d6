package link

import (
	"fmt"
	"log/slog"
	"net/http"

	"github.com/postern-relay/postern/internal/printable"
)

// Options are a home's settings. The zero value is fine. The functions may be
// called from any goroutine, and must not block or use the link.
type Options struct {
	// Client makes the requests. Its redirects and cookies are not used.
	Client *http.Client

	// OutboxLimit bounds each link's unreceipted bytes. The default is 8 GiB.
	OutboxLimit int64

	// OnNotice is told what a person should know, but that stops nothing. By
	// default, notices go to [slog.Default].
	OnNotice func(Notice)

	// OnProgress follows files, folders and large messages.
	OnProgress func(Progress)

	// OnReceipt is told of a link whose outbox has let go of messages, so that
	// [Link.State] is worth asking again.
	OnReceipt func(link string)
}

// A Notice is something that happened on a link.
type Notice struct {
	Link string
	Kind NoticeKind
	// Text is a line for a person, safe to print on a terminal.
	Text string
}

// A NoticeKind tells notices apart.
type NoticeKind string

// The kinds of [Notice].
const (
	// Delayed: something is waiting for the relay or the other device.
	Delayed NoticeKind = "delayed"
	// PossiblyLost: messages of a raw link may not have arrived.
	PossiblyLost NoticeKind = "possibly lost"
	// NotSent: a message, a goodbye or part of a folder was left out.
	NotSent NoticeKind = "not sent"
	// Missed: this device was restored from a backup, and lacks messages that
	// the other no longer has.
	Missed NoticeKind = "missed"
	// Discarded: what arrived was forged, damaged, of an unknown type or skipped.
	Discarded NoticeKind = "discarded"
	// Renamed: a received file could not have the name that it was sent with.
	Renamed NoticeKind = "renamed"
)

// Progress says that Done of Total bytes have passed a stage.
type Progress struct {
	Link  string
	Stage Stage
	// ID is the message's, or 0 while it is being copied.
	ID uint64
	// Name is the file's, as its sender gave it: escape it before printing.
	Name        string
	Done, Total int64
}

// A Stage is a part of a transfer.
type Stage string

// The stages.
const (
	Copying   Stage = "copying" // into the outbox
	Sending   Stage = "sending"
	Receiving Stage = "receiving"
)

func (l *Link) notice(kind NoticeKind, format string, args ...any) {
	n := Notice{l.name, kind, printable.Line(fmt.Sprintf(format, args...))}
	if report := l.home.options.OnNotice; report != nil {
		report(n)
	} else {
		slog.Warn(n.Text, "link", n.Link, "kind", n.Kind)
	}
}

func (l *Link) progress(p Progress) {
	if report := l.home.options.OnProgress; report != nil {
		p.Link = l.name
		report(p)
	}
}

func (l *Link) reportReceipt() {
	if report := l.home.options.OnReceipt; report != nil {
		report(l.name)
	}
}
