package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
)

// The functions that a node can run, apart from those of services.
const (
	FunctionPing     = "test.ping"
	FunctionShell    = "cmd.run"
	FunctionScript   = "cmd.script"
	FunctionGrains   = "grains.items"
	FunctionSend     = "event.send"
	FunctionPlaybook = "playbook.run"
	FunctionReboot   = "system.reboot"
)

// ServicePrefix starts the names of the functions that work on a systemd unit.
const ServicePrefix = "service."

// Functions lists every function.
var Functions = []string{
	FunctionPing, FunctionShell, FunctionScript, FunctionGrains, FunctionSend, FunctionPlaybook, FunctionReboot,
	"service.start", "service.stop", "service.restart", "service.reload", "service.enable", "service.disable", "service.status", "service.enabled",
}

// CheckCall refuses a call that no node could carry out.
func CheckCall(function string, args []string) error {
	switch isService := strings.HasPrefix(function, ServicePrefix); {
	case !slices.Contains(Functions, function):
		return Unknown("function", function, Functions)
	case (function == FunctionPing || function == FunctionGrains) && len(args) > 0:
		return errors.New(function + " takes no arguments")
	case function == FunctionShell && len(args) == 0:
		return errors.New("cmd.run needs a command")
	case function == FunctionScript && len(args) == 0:
		return errors.New("cmd.script needs a script, which its arguments follow")
	case function == FunctionPlaybook && len(args) != 1:
		return errors.New("playbook.run takes the path of one playbook")
	case isService && len(args) != 1:
		return errors.New(function + " takes the name of one unit")
	case isService:
		return CheckUnit(args[0])
	case function == FunctionSend && len(args) == 0:
		return errors.New("event.send needs a tag")
	case function == FunctionSend:
		_, err := EventData(args[1:])
		return cmp.Or(event.CheckTag(args[0]), err)
	}
	return nil
}

// ErrNoPair is the error for an argument of the wrong form, as opposed to bad data.
var ErrNoPair = errors.New("is neither JSON nor KEY=VALUE")

// EventData reads one JSON value, or pairs. It takes a pair's value as JSON if it is that, and otherwise as text.
func EventData(args []string) (data json.RawMessage, err error) {
	if len(args) == 1 && (strings.IndexAny(strings.TrimSpace(args[0]), `{["`) == 0 || json.Valid([]byte(args[0]))) {
		return CheckEventData([]byte(args[0]))
	}
	fields := map[string]json.RawMessage{}
	for _, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("%q %w", arg, ErrNoPair)
		}
		if fields[key] = json.RawMessage(value); !json.Valid(fields[key]) {
			fields[key] = core.JSON(value)
		}
	}
	return CheckEventData(core.JSON(fields))
}

// CheckEventData refuses data that the bus could not hold, and returns it on one line.
func CheckEventData(data []byte) (json.RawMessage, error) {
	compact := jsontext.Value(slices.Clone(data))
	if err := compact.Compact(jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, fmt.Errorf("the data is not valid JSON: %w", err)
	}
	if len(compact) > event.MaxData {
		return nil, core.Refuse(core.TooLarge, "data takes %d bytes, and the limit is 1 MiB", len(compact))
	}
	return json.RawMessage(compact), event.CheckNesting(compact)
}

var unitName = regexp.MustCompile(`^[\w@:\\][\w@:\\.-]*$`)

// CheckUnit refuses a name that systemctl would read as an option or a pattern.
func CheckUnit(name string) error {
	if !unitName.MatchString(name) {
		return fmt.Errorf("%q is not the name of a systemd unit", name)
	}
	return nil
}
