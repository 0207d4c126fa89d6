package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/jhillyerd/enmime/v2"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/mailgen"
	"github.com/postern-relay/postern/internal/stdmail"
)

// A mailReader decodes the subject, date, addresses and every part, gives the
// text as UTF-8 and hashes nothing. It returns how many attachments it found.
type mailReader func(raw []byte) (attachments int)

// parser compares eml with other parsers on one core, garbage collection included.
func (b *bench) parser() error {
	type workload struct {
		name     string
		messages [][]byte
		target   float64 // against the standard library
	}
	workloads := []workload{
		{"Parse 10 MiB of base64", [][]byte{mailgen.Base64(eml.MaxBytes)}, 6},
		{"Parse 100 KiB of quoted-printable", [][]byte{mailgen.QuotedPrintable(100 << 10)}, 4},
		{"Parse 200 parts", [][]byte{mailgen.Parts(200)}, 3},
	}
	if b.corpus == "" {
		log.Print("parser: no real mail without -corpus")
	} else {
		messages, err := readCorpus(b.corpus)
		if err != nil {
			return err
		}
		workloads = append([]workload{{"Parse real mail", messages, 2.5}}, workloads...)
	}

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	startGMime()
	for _, w := range workloads {
		err := b.compare(w.name, megabytes, b.parseRate(w.messages, readWithEML),
			contender{"net/mail + mime/multipart", w.target, b.parseRate(w.messages, readWithStdlib)},
			contender{"GMime", 2, b.parseRate(w.messages, readWithGMime)},
			contender{"enmime", 2, b.parseRate(w.messages, readWithEnmime)},
		)
		if err != nil {
			return err
		}
	}
	return nil
}

// readCorpus drops each message's mbox line, which net/mail refuses.
func readCorpus(glob string) (messages [][]byte, err error) {
	paths, err := filepath.Glob(glob)
	if err != nil || len(paths) == 0 {
		return nil, fmt.Errorf("-corpus %q matches no files", glob)
	}
	for _, path := range paths {
		raw, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		layout, err := eml.Split(raw)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		messages = append(messages, raw[layout.Start:])
	}
	return messages, nil
}

// parseRate counts a message that read gives up on as read, which favours the peers.
func (b *bench) parseRate(messages [][]byte, read mailReader) func() (reading, error) {
	return func() (reading, error) {
		// A reader that skipped the work would win.
		if got := read(mailgen.Parts(9)); got != 2 {
			return reading{}, fmt.Errorf("it finds %d attachments where there are 2", got)
		}
		runtime.GC()
		size, start := 0, time.Now()
		for time.Since(start) < b.turn/4 && b.ctx.Err() == nil {
			for _, raw := range messages {
				read(raw)
				size += len(raw)
			}
		}
		return reading{value: float64(size) / 1e6 / time.Since(start).Seconds()}, b.ctx.Err()
	}
}

func readWithEML(raw []byte) (attachments int) {
	m, err := eml.Parse(raw)
	if err != nil {
		return 0
	}
	return len(m.Attachments)
}

func readWithStdlib(raw []byte) (attachments int) {
	m, _ := stdmail.Read(raw, false) // an error may come with a result
	if m == nil {
		return 0
	}
	return len(m.Files)
}

func readWithEnmime(raw []byte) (attachments int) {
	parser := enmime.NewParser(enmime.DisableCharacterDetection(true), enmime.DisableTextConversion(true))
	envelope, err := parser.ReadEnvelope(bytes.NewReader(raw))
	if err != nil {
		return 0
	}
	envelope.GetHeader("Subject")
	_, _ = envelope.Date() // only the work counts
	_, _ = envelope.AddressList("From")
	_, _ = envelope.AddressList("To")
	return len(envelope.Attachments)
}
