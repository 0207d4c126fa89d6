package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strconv"
)

// redisRate does postern's work: eight adds, then a read and a trim.
func (b *bench) redisRate(size int) func() (reading, error) {
	return func() (reading, error) {
		p, err := b.newProcess()
		if err == nil {
			err = p.start("redis-server", "--bind", "127.0.0.1", "--port", p.port(), "--save", "", "--appendonly", "yes", "--appendfsync", "always")
		}
		if err != nil {
			return reading{}, err
		}
		payload := string(randomBytes(size))
		return p.measure(func() (float64, error) {
			return b.rate(relayConnections, func(number int) (client, error) {
				conn, err := net.Dial("tcp", p.address)
				key := fmt.Sprint("mailbox:", number)
				return &redisClient{
					Conn: conn, in: bufio.NewReaderSize(conn, 64<<10),
					add:  redisCommand("XADD", key, "*", "envelope", payload),
					read: redisCommand("XRANGE", key, "-", "+"),
					trim: redisCommand("XTRIM", key, "MAXLEN", "0"),
				}, err
			})
		})
	}
}

type redisClient struct {
	net.Conn
	in              *bufio.Reader
	add, read, trim []byte
	added           int
}

func redisCommand(words ...string) []byte {
	command := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		command = fmt.Appendf(command, "$%d\r\n%s\r\n", len(word), word)
	}
	return command
}

func (c *redisClient) step() error {
	commands := [][]byte{c.add}
	if c.added++; c.added%putsPerFetch == 0 {
		commands = append(commands, c.read, c.trim)
	}
	for _, command := range commands {
		if _, err := c.Write(command); err != nil {
			return err
		}
		if err := c.skipReply(); err != nil {
			return err
		}
	}
	return nil
}

func (c *redisClient) skipReply() error {
	for values := 1; values > 0; values-- {
		line, err := c.in.ReadSlice('\n')
		if err != nil {
			return err
		}
		n, _ := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
		switch line[0] {
		case '-':
			return fmt.Errorf("redis: %s", line)
		case '*':
			values += n
		case '$':
			if _, err := c.in.Discard(n + len("\r\n")); err != nil {
				return err
			}
		}
	}
	return nil
}
