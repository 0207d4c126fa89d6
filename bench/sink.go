package main

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"sync/atomic"
)

// sink is an SMTP server that counts messages and keeps none.
type sink struct {
	net.Listener
	received atomic.Int64
}

func startSink() (*sink, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &sink{Listener: listener}
	go func() {
		for conn, err := s.Accept(); err == nil; conn, err = s.Accept() {
			go s.serve(conn)
		}
	}()
	return s, nil
}

func (s *sink) serve(conn net.Conn) {
	defer conn.Close()
	in, out := bufio.NewReaderSize(conn, 64<<10), bufio.NewWriter(conn)
	reply, inData := "220 sink\r\n", false
	for {
		_, _ = io.WriteString(out, reply) // Flush reports it
		if in.Buffered() == 0 && out.Flush() != nil {
			return
		}
		line, err := in.ReadSlice('\n')
		switch {
		case err != nil:
			return
		case inData && string(line) != ".\r\n":
			reply = ""
		case inData:
			s.received.Add(1)
			reply, inData = "250 taken\r\n", false
		case bytes.HasPrefix(line, []byte("EHLO")):
			reply = "250-sink\r\n250-PIPELINING\r\n250-8BITMIME\r\n250 SMTPUTF8\r\n"
		case bytes.HasPrefix(line, []byte("DATA")):
			reply, inData = "354 go on\r\n", true
		case bytes.HasPrefix(line, []byte("QUIT")):
			reply = "221 bye\r\n"
		default:
			reply = "250 ok\r\n"
		}
	}
}
