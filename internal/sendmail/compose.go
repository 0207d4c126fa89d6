// Package sendmail stands in for the sendmail program: it completes a message
// as a local mail system would, and keeps it in a spool until a server has it.
package sendmail

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/mail"
	"slices"
	"strings"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/mailclient"
)

// Options are sendmail's command line, and who runs it where.
type Options struct {
	Sender           string // -f
	FullName         string // -F
	Recipients       []string
	HeaderRecipients bool // -t
	IgnoreDots       bool // -i

	User   string
	Domain string // for names without one
}

// A Mail is a message with its envelope. What the envelope leaves empty, the
// server takes from the header.
type Mail struct {
	Envelope mailclient.Envelope
	Raw      []byte
	Excess   io.Reader // the unread rest of a message that is too large, or nil
}

// Compose reads a message. It adds a missing From field, gives bare names in
// the address fields a domain, and changes nothing else.
func Compose(input io.Reader, o Options) (*Mail, error) {
	envelope, err := o.envelope()
	if err != nil {
		return nil, err
	}
	m := &Mail{Envelope: envelope}
	if err := m.read(bufio.NewReader(input), o.IgnoreDots); err != nil {
		return nil, fmt.Errorf("reading the message: %w", err)
	}
	author := mail.Address{Name: o.FullName, Address: cmp.Or(envelope.From, o.User+"@"+o.Domain)}
	m.Raw = complete(m.Raw, author, o.Domain)

	if o.HeaderRecipients && len(envelope.To) > 0 {
		// If this fails, the server refuses the message and says why.
		if header, err := eml.Scan(m.Raw); err == nil {
			m.Envelope.To = append(addressesOf(slices.Concat(header.To, header.Cc, header.Bcc)), envelope.To...)
		}
	}
	m.Envelope.To = distinct(m.Envelope.To)
	return m, nil
}

func (o *Options) envelope() (e mailclient.Envelope, err error) {
	if o.Sender != "" && o.Sender != "<>" {
		senders, err := parseArgument(o.Sender, o.Domain)
		if err != nil {
			return e, err
		}
		e.From = senders[0]
	}
	for _, argument := range o.Recipients {
		recipients, err := parseArgument(argument, o.Domain)
		if err != nil {
			return e, err
		}
		e.To = append(e.To, recipients...)
	}
	return e, nil
}

// read takes the input up to its end, to a line with a lone dot, or to just
// past the limit on size.
func (m *Mail) read(in *bufio.Reader, ignoreDots bool) error {
	for atLineStart := true; len(m.Raw) <= eml.MaxBytes; {
		piece, err := in.ReadSlice('\n')
		if !ignoreDots && atLineStart && len(piece) <= len(".\r\n") && strings.TrimRight(string(piece), "\r\n") == "." {
			return nil
		}
		m.Raw = append(m.Raw, piece...)
		atLineStart = err == nil
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	m.Excess = in
	return nil
}

// complete returns raw with a From field and with qualified addresses. What it
// cannot read it leaves for the server to refuse.
func complete(raw []byte, author mail.Address, domain string) []byte {
	newline := "\n"
	if i := slices.Index(raw, '\n'); i > 0 && raw[i-1] == '\r' {
		newline = "\r\n"
	}
	from := "From: " + author.String() + newline

	header, err := eml.Split(raw)
	// Text that starts with no field is all body, even if "Date:" starts a later line.
	if invalid, ok := errors.AsType[*eml.InvalidError](err); ok && isText(invalid.Cause) || err == nil && header.Titled {
		return append([]byte(from+newline), raw...) // as from: df | sendmail root
	} else if err != nil {
		return raw
	}

	out := append(make([]byte, 0, len(raw)+len(from)), raw[:header.Start]...)
	if _, ok := header.Get("From"); !ok {
		out = append(out, from...)
	}
	for _, f := range header.Fields {
		text := string(raw[f.Start:f.End])
		switch strings.ToLower(f.Name) {
		case "from", "sender", "reply-to", "to", "cc", "bcc":
			name, list, _ := strings.Cut(text, ":")
			text = name + ":" + qualify(list, domain)
		}
		out = append(out, text...)
	}
	return append(out, raw[header.End:]...)
}

func isText(cause eml.Cause) bool {
	return cause != eml.CauseUTF16 && cause != eml.CauseOutlookMsg && cause != eml.CauseGzip
}
