//go:build unix

package project

import (
	"os/exec"
	"syscall"
)

// isolate gives a command a session of its own. There ssh finds no terminal to ask on, and a cancel also ends the
// children that hold the connection, which would wait on a silent server for ever.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
