package main

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/textproto"
)

const mailConnections = 32

// Values of the Prefer header.
const (
	minimal = "return=minimal"
	full    = "return=representation"
)

// unique leads each message, so that no server sees a repeat.
func unique() (key string, header []byte) {
	key = rand.Text()
	return key, fmt.Appendf(nil, "Message-ID: <%s@example.com>\r\n", key)
}

type httpSubmitter struct {
	*httpConn
	headers string
	message []byte
}

func (s *server) httpSubmitters(size int, prefer string) dialer {
	messages := sampleMail(size)
	headers := "Authorization: Bearer " + s.key + "\r\nContent-Type: message/rfc822\r\nPrefer: " + prefer + "\r\n"
	return func(number int) (client, error) {
		conn, err := dialHTTP(s.address)
		return &httpSubmitter{conn, headers, messages[number%len(messages)]}, err
	}
}

func (c *httpSubmitter) step() error {
	key, header := unique()
	const path = "/v1/messages?from=app@example.com&to=user@example.org"
	return c.do("POST", path, c.headers+"Idempotency-Key: "+key+"\r\n", http.StatusCreated, header, c.message)
}

// smtpSubmitter pipelines its commands (RFC 2920).
type smtpSubmitter struct {
	net.Conn
	text    *textproto.Conn
	message []byte // dot-stuffed, with the final dot
}

// smtpSubmitters sign in if there is a key.
func smtpSubmitters(address, key string, size int) dialer {
	messages := sampleMail(size)
	return func(number int) (client, error) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return nil, err
		}
		stuffed := bytes.ReplaceAll(messages[number%len(messages)], []byte("\n."), []byte("\n.."))
		c := &smtpSubmitter{conn, textproto.NewConn(conn), append(bytes.TrimSuffix(stuffed, []byte("\r\n")), "\r\n.\r\n"...)}
		err = errors.Join(c.exchange(nil, 220), c.exchange(net.Buffers{[]byte("EHLO localhost\r\n")}, 250))
		if err == nil && key != "" {
			err = c.exchange(net.Buffers{[]byte("AUTH PLAIN " + base64.StdEncoding.EncodeToString([]byte("\x00bench\x00"+key)) + "\r\n")}, 235)
		}
		return c, err
	}
}

func (c *smtpSubmitter) exchange(request net.Buffers, replies ...int) error {
	_, err := request.WriteTo(c.Conn)
	for _, code := range replies {
		if err == nil {
			_, _, err = c.text.ReadResponse(code)
		}
	}
	return err
}

func (c *smtpSubmitter) step() error {
	const envelope = "MAIL FROM:<app@example.com>\r\nRCPT TO:<user@example.org>\r\nDATA\r\n"
	if err := c.exchange(net.Buffers{[]byte(envelope)}, 250, 250, 354); err != nil {
		return err
	}
	_, header := unique()
	return c.exchange(net.Buffers{header, c.message}, 250)
}
