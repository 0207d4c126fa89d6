package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
)

// httpConn is a bare HTTP/1.1 client. The load shares the machine with the
// server, and net/http's client would take more of it than the peers' clients do.
type httpConn struct {
	net.Conn
	in   *bufio.Reader
	head []byte
}

func dialHTTP(address string) (*httpConn, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	return &httpConn{Conn: conn, in: bufio.NewReaderSize(conn, 64<<10)}, nil
}

// do sends a request, with headers that each end in CRLF, and reads the whole answer.
func (c *httpConn) do(method, path, headers string, want int, body ...[]byte) error {
	size := 0
	for _, part := range body {
		size += len(part)
	}
	c.head = fmt.Appendf(c.head[:0], "%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%s\r\n", method, path, size, headers)
	request := append(net.Buffers{c.head}, body...)
	if _, err := request.WriteTo(c.Conn); err != nil {
		return err
	}

	status, length, err := c.readHead()
	switch {
	case err != nil:
		return err
	case status != want:
		said, _ := c.in.Peek(c.in.Buffered())
		return fmt.Errorf("%s answered %d: %.300s", method, status, said)
	case length >= 0 || status == http.StatusNoContent || status == http.StatusSwitchingProtocols:
		_, err = c.in.Discard(max(length, 0))
		return err
	}
	if _, err = io.Copy(io.Discard, httputil.NewChunkedReader(c.in)); err == nil {
		_, err = c.in.Discard(len("\r\n"))
	}
	return err
}

// readHead gives a length of -1 if the answer states none.
func (c *httpConn) readHead() (status, length int, err error) {
	length = -1
	for err == nil {
		var line []byte
		if line, err = c.in.ReadSlice('\n'); len(line) <= len("\r\n") {
			break
		}
		if rest, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 ")); ok {
			status, err = strconv.Atoi(string(rest[:3]))
		} else if rest, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, err = strconv.Atoi(string(bytes.TrimSpace(rest)))
		}
	}
	return status, length, err
}
