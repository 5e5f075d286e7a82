package spec

import (
	"errors"
	"slices"
)

// The functions that a node can run.
const (
	FunctionPing     = "test.ping"
	FunctionShell    = "cmd.run"
	FunctionPlaybook = "playbook.run"
	FunctionReboot   = "system.reboot"
)

// Functions lists every function.
var Functions = []string{FunctionPing, FunctionShell, FunctionPlaybook, FunctionReboot}

// CheckCall refuses a call that no node could carry out.
func CheckCall(function string, args []string) error {
	switch {
	case !slices.Contains(Functions, function):
		return Unknown("function", function, Functions)
	case function == FunctionPing && len(args) > 0:
		return errors.New("test.ping takes no arguments")
	case function == FunctionShell && len(args) == 0:
		return errors.New("cmd.run needs a command")
	case function == FunctionPlaybook && len(args) != 1:
		return errors.New("playbook.run takes the path of one playbook")
	}
	return nil
}
