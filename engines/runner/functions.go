package runner

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec/builtin"
	"opsmesh/fsm/task"
)

func returned(value json.RawMessage) task.Result {
	return task.Result{Success: true, Return: value, Ending: task.Returned}
}

// scriptWithArguments is cmd.script: a script's text, and then arguments that no shell reads.
func scriptWithArguments(dir string, call task.Call) (launch, error) {
	argv, err := command(dir, call.Args[:1])
	return launch{argv: append(argv, call.Args[1:]...)}, err
}

var serviceQuestions = map[string]string{"status": "is-active", "enabled": "is-enabled"}

// serviceFile names the function, for a later process that picks the task up.
const serviceFile = "service"

func systemctl(dir string, call task.Call) (launch, error) {
	verb := strings.TrimPrefix(call.Function, builtin.ServicePrefix)
	if question, asks := serviceQuestions[verb]; asks {
		verb = question
	}
	err := os.WriteFile(filepath.Join(dir, serviceFile), []byte(call.Function), 0o600)
	return launch{argv: []string{"systemctl", verb, call.Args[0]}}, cmp.Or(needProgram("systemctl"), err)
}

// serviceResult returns true or false, as Salt does. A question that is answered with no has not failed.
func serviceResult(function string, result task.Result) task.Result {
	var printed string
	_ = json.Unmarshal(result.Return, &printed) // a process returns text
	// A unit's state is one word, and a complaint of systemctl's own is several.
	_, asks := serviceQuestions[strings.TrimPrefix(function, builtin.ServicePrefix)]
	if result.Success || (asks && result.Ending == task.Returned && len(strings.Fields(printed)) == 1) {
		return returned(core.JSON(result.Success))
	}
	return result
}
