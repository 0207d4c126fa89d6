package cli

import (
	"os/exec"
	"syscall"
)

// shellCommand passes line as it is, since cmd.exe has quoting rules of its own.
func shellCommand(line string) *exec.Cmd {
	cmd := exec.Command("cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`}
	return cmd
}
