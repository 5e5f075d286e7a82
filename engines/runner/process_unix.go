//go:build unix

package runner

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"opsmesh/fsm/task"
)

// supervisor writes its process id, and later the command's exit code, to the status file on descriptor 3. It also
// holds that file's lock, which tells a later process whether it still lives, as no reusable process id could.
// The trap lets it outlast a SIGTERM to the group, and so wait for the command to clean up.
const supervisor = `trap : TERM; echo $$ >&3; exec 4>&2 2>/dev/null; (exec "$@" 2>&4 3>&- 4>&-); echo $? >&3`

func spawn(dir, workDir string, argv, env []string, as *account) (*process, error) {
	status, err := os.OpenFile(filepath.Join(dir, statusFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer status.Close()
	// The blank takes room for the exit code now, in case the disk is full by then.
	if _, err := status.WriteString(" "); err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(status.Fd()), syscall.LOCK_EX); err != nil {
		return nil, err
	}
	output, err := outputPipe(filepath.Join(dir, outputFile), keptBytes+loadMasks(dir).margin)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := &exec.Cmd{
		Path: "/bin/sh", Args: append([]string{"sh", "-c", supervisor, "sh"}, argv...), Env: env, Dir: workDir,
		Stdout: output, Stderr: output, ExtraFiles: []*os.File{status}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := as.become(cmd, output); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{sessions: func() []int { return []int{cmd.Process.Pid} }, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the exit code that counts is in the status file
		close(p.ended)
	}()
	return p, nil
}

// adopt watches a step that is not this process's child, and whose files may be gone.
func adopt(ctx context.Context, dir string) *process {
	statusPath := filepath.Join(dir, statusFile)
	status, err := os.Open(statusPath)
	alive := func() bool {
		return err == nil &&
			errors.Is(syscall.Flock(int(status.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	}
	p := &process{ended: make(chan struct{})}
	if alive() {
		p.sessions = func() []int { return []int{readStatus(statusPath).pid} }
	} else {
		p.sessions = sync.OnceValue(func() []int { return sessionsOf(dir, readStatus(statusPath).pid) })
	}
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
	return p
}

// signal reaches the step's whole session, in which a command such as timeout starts a process group of its own.
// It reports whether any process was left.
func (p *process) signal(s syscall.Signal) bool {
	sessions := slices.DeleteFunc(slices.Clone(p.sessions()), func(session int) bool { return session <= 1 })
	members := inSessions(sessions)
	for _, session := range sessions {
		_ = syscall.Kill(-session, s) // it may be gone already
	}
	for _, m := range members {
		if group, err := syscall.Getpgid(m.pid); err == nil && group != m.session {
			_ = syscall.Kill(m.pid, s)
		}
	}
	return len(members) > 0
}

// stop ends all of a step's processes: politely first, and then for certain. It returns only once they have gone.
func (p *process) stop() {
	p.signal(syscall.SIGTERM)
	patience, cancel := context.WithTimeout(context.Background(), killAfter)
	defer cancel()
	select {
	case <-p.ended:
		if p.orphaned {
			p.outlive(patience)
		}
	case <-patience.Done():
	}
	for wait := time.Millisecond; p.signal(syscall.SIGKILL); wait = min(2*wait, survivorPoll) {
		time.Sleep(wait)
	}
	<-p.ended
}
