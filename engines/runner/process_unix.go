//go:build unix

package runner

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"opsmesh/fsm/task"
)

// supervisor writes its process id, and later the command's exit code, to the status file on descriptor 3. It also
// holds that file's lock, which tells a later process whether it still lives, as no reusable process id could.
// The trap lets it outlast a SIGTERM to the group, and so wait for the command to clean up.
const supervisor = `trap : TERM; echo $$ >&3; exec 4>&2 2>/dev/null; (exec "$@" 2>&4 3>&- 4>&-); echo $? >&3`

func spawn(dir, workDir string, argv, env []string) (*process, error) {
	const appendOnly = os.O_WRONLY | os.O_CREATE | os.O_APPEND | os.O_TRUNC
	status, err := os.OpenFile(filepath.Join(dir, statusFile), appendOnly, 0o600)
	if err != nil {
		return nil, err
	}
	defer status.Close()
	output, err := os.OpenFile(filepath.Join(dir, outputFile), appendOnly, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	if err := syscall.Flock(int(status.Fd()), syscall.LOCK_EX); err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: "/bin/sh", Args: append([]string{"sh", "-c", supervisor, "sh"}, argv...), Env: env, Dir: workDir,
		Stdout: output, Stderr: output, ExtraFiles: []*os.File{status}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{group: func() int { return cmd.Process.Pid }, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the exit code that counts is in the status file
		close(p.ended)
	}()
	return p, nil
}

// adopt watches a supervisor that is not this process's child.
func adopt(ctx context.Context, statusPath string) (*process, error) {
	status, err := os.Open(statusPath)
	if err != nil {
		return nil, err
	}
	alive := func() bool {
		return errors.Is(syscall.Flock(int(status.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	}
	p := &process{group: func() int { return 0 }, ended: make(chan struct{})}
	// After a reboot the recorded id may be another program's.
	if !alive() {
		close(p.ended)
		return p, status.Close()
	}
	p.group = func() int { return readStatus(statusPath).pid }
	go func() {
		defer status.Close()
		for alive() {
			if _, stopping := errors.AsType[task.Stop](context.Cause(ctx)); ctx.Err() != nil && !stopping {
				return
			}
			time.Sleep(pollEvery)
		}
		close(p.ended)
	}()
	return p, nil
}

// stop ends the whole process group: politely first, and then for certain.
func (p *process) stop() {
	group := p.group()
	if group <= 1 {
		return
	}
	signal := func(s syscall.Signal) { _ = syscall.Kill(-group, s) } // it may be gone already
	signal(syscall.SIGTERM)
	select {
	case <-p.ended:
	case <-time.After(killAfter):
	}
	signal(syscall.SIGKILL)
	<-p.ended
}
