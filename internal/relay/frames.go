package relay

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gobwas/ws"
)

const (
	pingInterval = 25 * time.Second
	maxMessage   = 65536
)

var errFrameRefused = errors.New("the client sent a frame that ends its socket")

// serve reads from the client until the socket ends.
func (s *socket) serve() {
	open := s.relay.metrics.sockets.WithLabelValues(s.app.Name)
	open.Inc()
	s.nextPing, s.heard = time.Now().Add(pingInterval), true
	var first [1]byte
	var partial message
	var err error
	for err == nil {
		if err = s.awaitFrame(first[:]); err == nil {
			err = s.readFrame(io.MultiReader(bytes.NewReader(first[:]), s.source), &partial)
		}
	}
	s.finish(err)
	open.Dec()
	s.relay.hub.leave(s)
}

// awaitFrame reads a frame's first byte. The read's deadline is the ping timer:
// a client that lets a whole interval pass without answering is dropped.
func (s *socket) awaitFrame(first []byte) error {
	for {
		if !time.Now().Before(s.nextPing) {
			if !s.heard {
				return os.ErrDeadlineExceeded
			}
			s.ping()
		}
		_ = s.conn.SetReadDeadline(s.nextPing) // if it fails, so does the read
		if _, err := io.ReadFull(s.source, first); !errors.Is(err, os.ErrDeadlineExceeded) {
			s.heard = true
			return err
		}
	}
}

func (s *socket) ping() {
	s.nextPing, s.heard = time.Now().Add(pingInterval), false
	s.send(ws.NewPingFrame(nil))
	if s.channel.isSignal() {
		s.relay.hub.heartbeat(s)
	}
}

// A message is a data frame and its continuations (RFC 6455 §5.4).
type message struct {
	kind ws.OpCode // OpContinuation when none is under way
	data []byte
}

func (s *socket) readFrame(source io.Reader, m *message) error {
	_ = s.conn.SetReadDeadline(time.Now().Add(stallTimeout))
	header, err := ws.ReadHeader(source)
	if errors.Is(err, ws.ErrHeaderLengthMSB) {
		return s.refuse(closeProtocol)
	} else if err != nil {
		return err
	}
	state := ws.StateServerSide
	if m.kind != ws.OpContinuation {
		state = state.Set(ws.StateFragmented)
	}
	if ws.CheckHeader(header, state) != nil {
		return s.refuse(closeProtocol)
	}
	if header.OpCode.IsControl() {
		payload, err := appendPayload(nil, source, header)
		if err != nil {
			return err
		}
		return s.onControl(header.OpCode, payload)
	}

	if header.OpCode != ws.OpContinuation {
		m.kind = header.OpCode
	}
	if err := s.admit(m, header.Length); err != nil {
		return err
	}
	if m.data, err = appendPayload(m.data, source, header); err != nil || !header.Fin {
		return err
	}
	whole := *m
	*m = message{}
	return s.onMessage(whole)
}

// admit refuses a frame by its header, before memory is spent on it.
func (s *socket) admit(m *message, length int64) error {
	switch {
	case length > int64(maxMessage-len(m.data)):
		return s.refuse(closeTooBig)
	case m.kind == ws.OpBinary && s.channel.isSignal():
		return nil
	case m.kind == ws.OpBinary || len(m.data)+int(length) > len("ping"):
		return s.unwanted()
	}
	return nil
}

func (s *socket) unwanted() error {
	if s.channel.isSignal() {
		return s.refuse(closeBinaryOnly)
	}
	return s.refuse(closeListenOnly)
}

func (s *socket) refuse(reason closeReason) error {
	s.close(reason)
	return errFrameRefused
}

func appendPayload(b []byte, source io.Reader, header ws.Header) ([]byte, error) {
	start := len(b)
	b = slices.Grow(b, int(header.Length))[:start+int(header.Length)]
	_, err := io.ReadFull(source, b[start:])
	ws.Cipher(b[start:], header.Mask, 0)
	return b, err
}

func (s *socket) onControl(kind ws.OpCode, payload []byte) error {
	switch kind {
	case ws.OpPing:
		s.reply(ws.NewPongFrame(payload))
	case ws.OpClose:
		code, text := ws.ParseCloseFrameData(payload)
		if len(payload) > 0 && ws.CheckCloseFrameData(code, text) != nil {
			return s.refuse(closeProtocol)
		}
		s.close(closeReason{code: code})
		return io.EOF
	}
	return nil
}

func (s *socket) onMessage(m message) error {
	switch {
	case s.isClosing():
	case m.kind == ws.OpBinary:
		if throttle(s.relay.mailboxRates, s.app, s.address, signalBucket, signalRate) != nil {
			return s.refuse(closeRateLimited)
		}
		s.relay.hub.forward(s, m.data)
	case string(m.data) == "ping":
		s.relay.hub.notePing(s)
		s.reply(ws.NewTextFrame([]byte("pong")))
	default:
		return s.unwanted()
	}
	return nil
}

// finish closes the connection that err has ended.
func (s *socket) finish(err error) {
	s.close(closeGoingAway) // unless it has a better reason already
	s.flush()
	if errors.Is(err, errFrameRefused) {
		// Closing on unread bytes would reset the connection and lose the close frame.
		_, _ = io.Copy(io.Discard, s.source)
	}
	_ = s.conn.Close()
}
