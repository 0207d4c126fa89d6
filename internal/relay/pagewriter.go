package relay

import (
	"errors"
	"io"
	"time"

	"github.com/postern-relay/postern/internal/wire"
)

// A pageWriter sends a wire body through a buffer of fixed size.
type pageWriter struct {
	*request
	lease  *lease
	buffer []byte
}

func (p *pageWriter) writePage(envelopes []Envelope) error {
	p.buffer = wire.AppendPrefix(p.buffer, len(envelopes))
	for _, e := range envelopes {
		if cap(p.buffer)-len(p.buffer) < wire.PrefixSize+len(e.Data) {
			if err := p.flush(); err != nil {
				return err
			}
		}
		p.buffer = append(wire.AppendPrefix(p.buffer, e.Size), e.Data...)
		if e.Open != nil {
			if err := p.stream(e); err != nil {
				return err
			}
		}
	}
	return p.flush()
}

func (p *pageWriter) stream(e Envelope) error {
	source, err := e.Open(p.http.Context())
	if err != nil {
		return p.unreadable(err)
	}
	defer source.Close()
	for left := e.Size; left > 0; {
		if len(p.buffer) == cap(p.buffer) {
			if err := p.flush(); err != nil {
				return err
			}
		}
		start := len(p.buffer)
		p.buffer = p.buffer[:min(start+left, cap(p.buffer))]
		n, err := io.ReadFull(source, p.buffer[start:])
		if err != nil {
			return p.unreadable(err)
		}
		left -= n
	}
	return nil
}

func (p *pageWriter) unreadable(err error) error {
	if !errors.Is(err, ErrPruned) && p.http.Context().Err() == nil {
		p.complain("cannot read an envelope", err)
	}
	return err
}

func (p *pageWriter) flush() error {
	p.allowWriting(stallTimeout * time.Duration(1+len(p.buffer)/stride))
	if !p.lease.awaitClient() {
		return errCutOff
	}
	defer p.lease.resume()
	_, err := p.w.Write(p.buffer)
	p.buffer = p.buffer[:0]
	return err
}
