package smtp

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// greetTimeout bounds each step before a transaction. It is shorter than
// RFC 5321 §4.5.3.2.1 asks, since giving up there costs nothing.
const greetTimeout = 30 * time.Second

// connect returns a connection that is ready for a transaction.
func (h *host) connect(ctx context.Context) (*conn, error) {
	socket, err := h.route.Guard.DialContext(ctx, "tcp", h.Address)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socket, timeout: min(h.route.Timeout, greetTimeout)}
	defer c.closeOn(ctx)()
	if err := h.greet(c); err != nil {
		c.close()
		return nil, err
	}
	c.timeout = h.route.Timeout
	return c, nil
}

func (h *host) greet(c *conn) error {
	if h.Security != Implicit {
		c.speakOver(c.socket)
	} else if err := c.secure(h.TLS); err != nil {
		return err
	}
	switch greeting, err := c.receive(); {
	case err != nil && h.Security != Implicit && strings.HasSuffix(h.Address, ":465"):
		return fmt.Errorf(`no greeting: %w; port 465 usually needs tls = "implicit"`, err)
	case err != nil:
		return fmt.Errorf("no greeting: %w", err)
	case greeting.code != 220:
		return errors.New(greeting.to("the connection"))
	}
	if err := c.hello(h.route.HELO); err != nil {
		return err
	}
	if h.Security == StartTLS {
		if err := c.startTLS(h.TLS, h.route.HELO); err != nil {
			return err
		}
	}
	if h.Username == "" {
		return nil
	}
	return c.logIn(h.Username, h.Password)
}

func (c *conn) hello(name string) error {
	c.extensions = map[string]string{}
	switch rep, err := c.ask("EHLO " + name); {
	case err != nil:
		return fmt.Errorf("no reply to EHLO: %w", err)
	case rep.code == 500, rep.code == 502: // RFC 5321 §3.2
		return c.expect(250, "HELO", "HELO "+name)
	case !rep.positive():
		return errors.New(rep.to("EHLO"))
	default:
		for _, line := range rep.lines[1:] {
			keyword, parameters, _ := strings.Cut(strings.ToUpper(line), " ")
			c.extensions[keyword] = parameters
		}
		return nil
	}
}

func (c *conn) startTLS(config *tls.Config, name string) error {
	if !c.offers("STARTTLS") {
		return errors.New(`the host does not offer STARTTLS; if mail may travel to it unencrypted, set tls = "none"`)
	}
	if err := c.expect(220, "STARTTLS", "STARTTLS"); err != nil {
		return err
	}
	if err := c.secure(config); err != nil {
		return err
	}
	return c.hello(name)
}

func (c *conn) secure(config *tls.Config) error {
	stream := tls.Client(c.socket, config)
	_ = c.socket.SetDeadline(time.Now().Add(c.timeout)) // if this fails, so does the handshake
	err := stream.Handshake()
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New(`the host did not answer in TLS; it may need tls = "starttls"`)
	} else if err != nil {
		return fmt.Errorf("no TLS: %w", c.explain(err))
	}
	c.speakOver(stream)
	return nil
}

// logIn uses PLAIN (RFC 4616) or, as some providers offer nothing else, LOGIN.
func (c *conn) logIn(username, password string) error {
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	var lines []string
	switch mechanisms := strings.Fields(c.extensions["AUTH"]); {
	case slices.Contains(mechanisms, "PLAIN"): // in two lines, since a token may not fit in a command
		lines = []string{"AUTH PLAIN", encode("\x00" + username + "\x00" + password)}
	case slices.Contains(mechanisms, "LOGIN"):
		lines = []string{"AUTH LOGIN", encode(username), encode(password)}
	case len(mechanisms) == 0:
		return errors.New("the host does not offer AUTH; check the port and the tls setting, or remove the username")
	default:
		return fmt.Errorf("the host offers AUTH %s, and postern needs PLAIN or LOGIN", c.extensions["AUTH"])
	}
	last := len(lines) - 1
	for _, line := range lines[:last] {
		if err := c.expect(334, "AUTH", line); err != nil {
			return err
		}
	}
	return c.expect(235, "AUTH", lines[last])
}
