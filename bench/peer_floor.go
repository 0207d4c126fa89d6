package main

import (
	"errors"
	"io"
	"net/http"
	"os"

	"golang.org/x/sys/unix"
)

// noOpCommand makes this program the server that does nothing.
const noOpCommand = "serve-no-op"

func serveNoOp(address string) error {
	return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the client sees any failure
		switch r.Method {
		case http.MethodPut:
			w.WriteHeader(http.StatusCreated)
		case http.MethodDelete:
			w.WriteHeader(http.StatusNoContent)
		}
	}))
}

func (b *bench) onNoOp(measure func(address string) (float64, error)) func() (reading, error) {
	return func() (reading, error) {
		self, err := os.Executable()
		if err != nil {
			return reading{}, err
		}
		p, err := b.newProcess()
		if err == nil {
			err = p.start(self, noOpCommand, p.address)
		}
		if err != nil {
			return reading{}, err
		}
		return p.measure(func() (float64, error) { return measure(p.address) })
	}
}

func (b *bench) noOpRate(size int) func() (reading, error) {
	return b.onNoOp(func(address string) (float64, error) {
		return b.rate(relayConnections, relayClients(address, size, 0, relayConnections, relayConnections))
	})
}

// appender appends to a file and syncs it.
type appender struct {
	file *os.File
	data []byte
}

func (b *bench) newAppender(size int) (*appender, error) {
	file, err := os.CreateTemp(b.dir, "appends-")
	return &appender{file, randomBytes(size)}, err
}

func (a *appender) step() error {
	if _, err := a.file.Write(a.data); err != nil {
		return err
	}
	return unix.Fdatasync(int(a.file.Fd()))
}

func (a *appender) Close() error { return errors.Join(a.file.Close(), os.Remove(a.file.Name())) }

func (b *bench) diskRate(size int) func() (reading, error) {
	return func() (reading, error) {
		rate, err := b.rate(1, func(int) (client, error) { return b.newAppender(size) })
		return reading{value: rate}, err
	}
}

// floorLatency is the least that a durable answer over HTTP can take.
func (b *bench) floorLatency(size int) func() (reading, error) {
	return b.onNoOp(func(address string) (float64, error) {
		disk, err := b.newAppender(size)
		if err != nil {
			return 0, err
		}
		defer disk.Close()
		conn, err := dialHTTP(address)
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		return b.latency(timed(func() error {
			return errors.Join(conn.do("PUT", "/", "", http.StatusCreated, disk.data), disk.step())
		}))
	})
}
