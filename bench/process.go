package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A process is a server with a directory and a loopback port of its own.
type process struct {
	dir     string
	address string
	cmd     *exec.Cmd
	cleanUp func() // optional
}

func freeAddress() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

func (b *bench) newProcess() (p *process, err error) {
	p = &process{}
	if p.address, err = freeAddress(); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp(b.dir, "server-"); err != nil {
		return nil, err
	}
	return p, os.Chmod(p.dir, 0o755)
}

func (p *process) port() string { return p.address[strings.LastIndex(p.address, ":")+1:] }

// start returns once the program takes connections.
func (p *process) start(program string, args ...string) error {
	output, err := os.Create(filepath.Join(p.dir, "output"))
	if err != nil {
		return err
	}
	p.cmd = exec.Command(program, args...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = p.dir, output, output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := errors.Join(p.cmd.Start(), output.Close()); err != nil {
		return err
	}
	for range 3000 {
		if conn, err := net.Dial("tcp", p.address); err == nil {
			return conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	said, _ := os.ReadFile(output.Name())
	p.stop()
	return fmt.Errorf("%s did not start: %s", program, said)
}

func (p *process) terminate() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	_ = p.cmd.Wait()
}

func (p *process) restart() error {
	p.terminate()
	return p.start(p.cmd.Path, p.cmd.Args[1:]...)
}

func (p *process) stop() {
	p.terminate()
	_ = os.RemoveAll(p.dir) // the run's end tries again, and reports
	if p.cleanUp != nil {
		p.cleanUp()
	}
}

// memory returns a figure of /proc/PID/status, such as VmRSS, in bytes.
func (p *process) memory(field string) (bytes int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &bytes) // 0 stands for "not measured"
	return bytes << 10
}

// measure runs one turn against the process, and stops it.
func (p *process) measure(turn func() (float64, error)) (reading, error) {
	defer p.stop()
	value, err := turn()
	return reading{value, p.memory("VmHWM")}, err
}
