package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// commands times whole runs, from start to exit, syncs included.
func (b *bench) commands() error {
	s, err := b.startPostern(setup{})
	if err != nil {
		return err
	}
	defer s.stop()
	run := func(home, input string, args ...string) (string, error) {
		cmd := exec.CommandContext(b.ctx, b.postern, args...)
		var complaint strings.Builder
		cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
		cmd.Env = append(os.Environ(), "POSTERN_HOME="+filepath.Join(s.dir, home), "POSTERN_KEY="+s.key)
		output, err := cmd.Output()
		if err != nil {
			err = fmt.Errorf("%s: %w: %s", args[0], err, &complaint)
		}
		return string(output), err
	}
	if err := b.pair(s, run); err != nil {
		return err
	}

	send, sendErr := b.latency(func() (time.Duration, error) {
		took, err := timed(func() error {
			_, err := run("a", "", "send", "peer", "one line")
			return err
		})()
		_, receiveErr := run("b", "", "receive", "peer")
		return took, errors.Join(err, receiveErr)
	})
	b.limit("`postern send` of one line", send, 25, " ms")

	file, message := filepath.Join(s.dir, "message.eml"), sampleMail(10 << 10)[0]
	submit, submitErr := b.latency(func() (time.Duration, error) {
		_, header := unique()
		if err := os.WriteFile(file, append(header, message...), 0o600); err != nil {
			return 0, err
		}
		return timed(func() error {
			_, err := run("a", "", "mail", "submit", file, "--server", "http://"+s.address)
			return err
		})()
	})
	b.limit("`postern mail submit` of one file", submit, 25, " ms")
	return errors.Join(sendErr, submitErr)
}

// pair links the homes a and b, each calling the other "peer".
func (b *bench) pair(s *server, run func(home, input string, args ...string) (string, error)) error {
	app := "http://" + s.address + "/v1/" + appID
	offer := exec.CommandContext(b.ctx, b.postern, "pair", "peer", "--relay", app, "--home", filepath.Join(s.dir, "a"))
	output, err := offer.StdoutPipe()
	if err == nil {
		err = offer.Start()
	}
	if err != nil {
		return err
	}
	code, err := bufio.NewReader(output).ReadString('\n')
	if err == nil {
		_, err = run("b", code, "join", "peer", "--relay", app)
	}
	if err != nil {
		_ = offer.Process.Kill() // it would wait for ten minutes
	}
	return errors.Join(err, offer.Wait())
}
