package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/postern-relay/postern/link"
)

const (
	maxLineBytes = 16 << 20
	// A batch of lines shares one sync, and ends at either of these.
	maxBatchLines = 8192
	maxBatchBytes = 1 << 20
)

// queueLines queues standard input, and keeps the outbox moving meanwhile.
// What has been read is queued before any wait for more, so a line from
// "tail -f" leaves at once.
func (s *sendCommand) queueLines(ctx context.Context, l *link.Link) error {
	var moving sync.WaitGroup
	defer moving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	moving.Go(func() { _ = l.Run(ctx) }) // the flush that follows meets the same failure

	count := 0
	err := batchLines(readAhead(ctx, s.typedInput(ctx)), func(lines [][]byte) error {
		if count == 0 {
			lines[0] = bytes.TrimPrefix(lines[0], []byte("\ufeff"))
			if bytes.HasPrefix(lines[0], []byte("\xff\xfe")) && bytes.Contains(lines[0], []byte{0}) {
				return withHint(errors.New("standard input is UTF-16"), `save it as UTF-8, or send it whole with "-"`)
			}
		}
		messages := make([]link.Outgoing, len(lines))
		for i, line := range lines {
			messages[i] = s.numbered(link.Bytes(line), count+i+1)
		}
		if err := s.queue(ctx, l, messages...); err != nil {
			return err
		}
		count += len(lines)
		return nil
	})
	if err != nil && count > 0 {
		return fmt.Errorf("stopped with the input taken up to line %d: %w", count, err)
	}
	return err
}

// batchLines gives take all the lines that are ready, less their LF or CRLF.
// They are valid until it returns. A line that a failure cuts short is dropped.
func batchLines(chunks iter.Seq2[[]byte, error], take func(lines [][]byte) error) error {
	var pending []byte
	for chunk, err := range chunks {
		if err != nil {
			return err
		}
		if first, _, _ := bytes.Cut(chunk, []byte("\n")); len(pending)+len(first) > maxLineBytes {
			return withHint(fmt.Errorf("a line is longer than %d MiB", maxLineBytes>>20), `send it with "-" or --file`)
		}
		end := bytes.LastIndexByte(chunk, '\n') + 1
		if end > 0 {
			if err := splitLines(append(pending, chunk[:end]...), take); err != nil {
				return err
			}
			pending = pending[:0]
		}
		pending = append(pending, chunk[end:]...)
	}
	return splitLines(pending, take)
}

func splitLines(text []byte, take func(lines [][]byte) error) error {
	var lines [][]byte
	for len(text) > 0 {
		n, line, _ := bufio.ScanLines(text, true)
		if lines, text = append(lines, line), text[n:]; len(lines) == maxBatchLines || len(text) == 0 {
			if err := take(lines); err != nil {
				return err
			}
			lines = lines[:0]
		}
	}
	return nil
}

// readAhead goes on reading r while its caller works, and then yields all that
// has come, up to maxBatchBytes. It stops reading when ctx ends.
func readAhead(ctx context.Context, r io.Reader) iter.Seq2[[]byte, error] {
	const readSize = 32 << 10
	return func(yield func([]byte, error) bool) {
		reads := make(chan []byte, maxBatchBytes/readSize)
		var err error
		go func() {
			defer close(reads)
			for buffer := make([]byte, readSize); err == nil; {
				var n int
				n, err = r.Read(buffer)
				select {
				case reads <- bytes.Clone(buffer[:n]):
				case <-ctx.Done():
					err = context.Cause(ctx)
				}
			}
		}()
		for chunk := range reads {
			for range len(reads) {
				chunk = append(chunk, <-reads...)
			}
			if !yield(chunk, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}
