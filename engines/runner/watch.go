package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/task"
)

const (
	pollEvery = 100 * time.Millisecond
	killAfter = 10 * time.Second
)

// process is a running supervisor.
type process struct {
	group func() int
	ended chan struct{}
}

type status struct {
	pid, exitCode int
	exited        bool
}

func readStatus(path string) status {
	var s status
	text, _ := os.ReadFile(path) // then nothing is known
	fields, _ := fmt.Sscan(string(text), &s.pid, &s.exitCode)
	s.exited = fields == 2
	return s
}

// watch sends a process's output as it grows, and gives its result.
func watch(ctx context.Context, dir string, p *process, report func(task.Report)) task.Result {
	out := &output{path: filepath.Join(dir, outputFile), report: report, masks: loadMasks(dir)}
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for {
		select {
		case <-poll.C:
			out.advance()
		case <-p.ended:
			return conclude(dir, out, task.Returned)
		case <-ctx.Done():
			why, stopping := errors.AsType[task.Stop](context.Cause(ctx))
			if !stopping {
				return task.Failure(task.Lost, "the node is shutting down")
			}
			if readStatus(filepath.Join(dir, statusFile)).exited {
				return conclude(dir, out, task.Returned)
			}
			p.stop()
			return conclude(dir, out, task.Ending(why))
		}
	}
}

func conclude(dir string, out *output, ending task.Ending) task.Result {
	s := readStatus(filepath.Join(dir, statusFile))
	result := task.Result{Retcode: s.exitCode, Ending: ending}
	switch {
	case ending != task.Returned:
		result = task.Failure(ending, string(ending))
	case !s.exited:
		result = task.Failure(task.Lost, "its processes were killed, or the machine restarted")
	}
	result.Return, result.Abridged = out.finish()
	var err error
	if result.Artifacts, err = readArtifacts(filepath.Join(dir, artifactsFile), out.masks); err != nil {
		result.Reason = cmp.Or(result.Reason, "$OPSMESH_ARTIFACTS: "+err.Error())
	}
	result.Success = result.Ending == task.Returned && result.Retcode == 0 && err == nil
	return result
}

func readArtifacts(path string, secrets masks) (param.Vars, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, param.MaxVars+1))
	switch {
	case len(text) > param.MaxVars:
		return nil, fmt.Errorf("larger than %d KiB", param.MaxVars>>10)
	case err != nil || len(bytes.TrimSpace(text)) == 0:
		return nil, err
	}
	var artifacts param.Vars
	if err := json.Unmarshal(text, &artifacts); err != nil {
		return nil, fmt.Errorf("not one JSON object: %w", err)
	}
	for name, value := range artifacts {
		artifacts[name] = secrets.inJSON(value)
	}
	return artifacts, nil
}
