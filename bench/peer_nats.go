package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
)

// natsRate only publishes: nothing is fetched or deleted.
func (b *bench) natsRate(size int) func() (reading, error) {
	return func() (reading, error) {
		binary, err := b.build(".", "github.com/nats-io/nats-server/v2", "nats-server")
		if err != nil {
			return reading{}, err
		}
		p, err := b.newProcess()
		if err != nil {
			return reading{}, err
		}
		config := filepath.Join(p.dir, "nats.conf")
		settings := fmt.Appendf(nil, "listen: %s\nmax_payload: 2MB\njetstream { store_dir: %q, sync_interval: always }\n", p.address, p.dir)
		if err := errors.Join(os.WriteFile(config, settings, 0o600), p.start(binary, "-c", config)); err != nil {
			return reading{}, err
		}
		payload := randomBytes(size)
		return p.measure(func() (float64, error) {
			return b.rate(relayConnections, func(number int) (client, error) { return dialNATS(p.address, number, payload) })
		})
	}
}

type natsClient struct {
	conn    *nats.Conn
	stream  nats.JetStreamContext
	subject string
	payload []byte
}

func dialNATS(address string, number int, payload []byte) (client, error) {
	conn, err := nats.Connect(address)
	if err != nil {
		return nil, err
	}
	stream, err := conn.JetStream()
	if err == nil && number == 0 {
		_, err = stream.AddStream(&nats.StreamConfig{Name: "relay", Subjects: []string{"mailbox.*"}, Storage: nats.FileStorage})
	}
	return &natsClient{conn, stream, fmt.Sprint("mailbox.", number), payload}, err
}

func (c *natsClient) step() error {
	_, err := c.stream.Publish(c.subject, c.payload)
	return err
}

func (c *natsClient) Close() error {
	c.conn.Close()
	return nil
}
