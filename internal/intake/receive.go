package intake

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/bodypool"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/problem"
)

// smallestStep is the least that a buffer grows to: a body of up to twice this
// is read in one piece.
const smallestStep = 8 << 10

// receive reads the body into buffer, and gives up when ctx ends.
func (in *Intake) receive(ctx context.Context, s *Submission, buffer *bodypool.Buffer) (mail.Digest, error) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		s.Interrupt()
		close(interrupted)
	})
	sum, err := read(s.Body, s.Size, buffer)
	if !stop() {
		<-interrupted
	}

	_, refused := errors.AsType[*problem.Error](err)
	switch {
	case refused:
		return sum, err
	case len(buffer.Bytes) > eml.MaxBytes:
		return sum, mail.TooLarge()
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return sum, problem.RequestTimeout.Errorf("the message did not arrive within %s; send it again", in.budget)
	case errors.Is(err, os.ErrDeadlineExceeded) && ctx.Err() != nil:
		return sum, ctx.Err()
	case err != nil:
		return sum, problem.RequestTimeout.Errorf("the message broke off after %d bytes; send it again", len(buffer.Bytes))
	case len(buffer.Bytes) == 0:
		return sum, problem.InvalidRequest.Errorf("the message is empty; send the whole e-mail, headers first")
	}
	return sum, nil
}

// read reads size bytes or, if that is negative, up to one past the limit. It
// hashes each piece while that is still in the processor's cache.
func read(body io.Reader, size int64, buffer *bodypool.Buffer) (sum mail.Digest, err error) {
	limit := int(size)
	if size < 0 {
		limit = eml.MaxBytes + 1
	}
	hash := sha256.New()
	for have, room := 0, 0; have < limit; {
		if have == room {
			room = nextSize(have, limit)
			if err := buffer.Grow(room); err != nil {
				return sum, err
			}
		}
		n, err := body.Read(buffer.Bytes[have:room])
		hash.Write(buffer.Bytes[have : have+n])
		have += n
		buffer.Bytes = buffer.Bytes[:have]
		if err == io.EOF && (size < 0 || have == limit) {
			break
		}
		if err != nil {
			return sum, err
		}
	}
	hash.Sum(sum[:0])
	return sum, nil
}

// nextSize doubles, so that a sender holds about twice what it has sent and not
// what it has promised. Halving down from limit makes the last step fit exactly.
func nextSize(have, limit int) int {
	size := limit
	for size/2 > max(have, smallestStep) {
		size /= 2
	}
	return size
}
