package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/postern-relay/postern/link"
)

// execute lets the command finish even when postern is asked to stop, so that
// a restart does not hand it the same message twice.
func (r *receiveCommand) execute(name string, m *link.Message) error {
	cmd := shellCommand(r.exec)
	cmd.Env = append(cmd.Environ(), "POSTERN_LINK="+name, fmt.Sprint("POSTERN_ID=", m.ID), "POSTERN_PATH="+m.Path)
	cmd.Stdout, cmd.Stderr = r.p.Stdout, r.p.Stderr
	if info, err := os.Stat(m.Path); err == nil && info.Mode().IsRegular() {
		file, err := os.Open(m.Path)
		if err != nil {
			return err
		}
		defer file.Close()
		cmd.Stdin = file
	} else if m.Path == "" {
		file, discard, err := r.spool(m.Body)
		if err != nil {
			return err
		}
		defer discard()
		cmd.Stdin = file
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("--exec: %w", err)
	}
	return nil
}

// spool copies a message to a private file. Through a pipe, a command that
// outlived postern would take half a message for the whole.
func (r *receiveCommand) spool(body io.Reader) (file *os.File, discard func(), err error) {
	dir, _ := r.homeDir() // the home is open, so it has one
	if file, err = os.CreateTemp(dir, ".exec-"); err != nil {
		return nil, nil, err
	}
	named := os.Remove(file.Name()) != nil // Windows keeps the name while the file is open
	discard = func() {
		if file.Close(); named {
			os.Remove(file.Name())
		}
	}
	_, err = io.Copy(file, body)
	if _, seekErr := file.Seek(0, io.SeekStart); err != nil || seekErr != nil {
		discard()
		return nil, nil, errors.Join(err, seekErr)
	}
	return file, discard, nil
}
