package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/task"
)

const (
	rebootFile = "reboot"
	// rebootPatience is how long the machine may take to go down once the command has succeeded.
	rebootPatience = 15 * time.Minute
)

func bootID() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // other systems have none
	return id
}

// rebooter runs the given command, or else reboot, after a pause in which the mesh hears that the task has started.
func rebooter(dir string, call task.Call) (launch, error) {
	argv, err := []string{"reboot"}, error(nil)
	if len(call.Args) > 0 {
		argv, err = command(dir, call.Args)
	}
	note, openErr := os.OpenFile(filepath.Join(dir, rebootFile), os.O_WRONLY|os.O_CREATE|os.O_SYNC, 0o600)
	if openErr != nil {
		return launch{}, openErr
	}
	_, writeErr := note.Write(bootID())
	return launch{argv: append([]string{"/bin/sh", "-c", `sleep 1 && exec "$@"`, "sh"}, argv...)}, errors.Join(err, writeErr, note.Close())
}

// awaitReboot gives no result for a command that worked, or that the shutdown killed: the next process does.
func awaitReboot(ctx context.Context, command task.Result) task.Result {
	if command.Ending == task.Returned && command.Retcode > 0 && command.Retcode < 128 {
		return command
	}
	select {
	case <-ctx.Done():
	case <-time.After(rebootPatience):
		return task.Failure(task.Broken, "the reboot command ended, but the machine did not go down")
	}
	if why, stopped := errors.AsType[task.Stop](context.Cause(ctx)); stopped {
		return task.Failure(task.Ending(why), string(why))
	}
	return task.Failure(task.Lost, "the node is shutting down")
}

// afterReboot is the result of a reboot that an earlier process began: the node is back.
func afterReboot(dir string) (task.Result, bool) {
	before, err := os.ReadFile(filepath.Join(dir, rebootFile))
	returned := core.JSON(map[string]bool{"boot_id_changed": string(before) != string(bootID())})
	return task.Result{Success: true, Ending: task.Returned, Return: returned}, err == nil
}
