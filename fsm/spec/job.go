package spec

import (
	"cmp"
	"errors"
	"slices"
)

// The functions that a node can run.
const (
	FunctionPing  = "test.ping"
	FunctionShell = "cmd.run"
)

// Functions lists every function.
var Functions = []string{FunctionPing, FunctionShell}

// CheckCall refuses a call that no node could carry out.
func CheckCall(function string, args []string) error {
	switch {
	case !slices.Contains(Functions, function):
		return Unknown("function", function, Functions)
	case function == FunctionPing && len(args) > 0:
		return errors.New("test.ping takes no arguments")
	case function == FunctionShell && len(args) == 0:
		return errors.New("cmd.run needs a command")
	}
	return nil
}

// Remote is work for the nodes of a target.
type Remote struct {
	Run         string   `json:"run,omitempty"`
	Function    string   `json:"function,omitempty"`
	Args        []string `json:"args,omitempty"`
	Target      string   `json:"target,omitempty"`
	Vars        Vars     `json:"vars,omitempty"`
	Timeout     Duration `json:"timeout,omitempty"`
	StartWithin Duration `json:"start_within,omitempty"`
}

// Call gives the work as a function and its arguments.
func (r Remote) Call() (function string, args []string) {
	if r.Run != "" {
		return FunctionShell, []string{r.Run}
	}
	return r.Function, r.Args
}

// Under returns a template's work with a step's settings laid over it.
func (r Remote) Under(step Remote) Remote {
	r.Target = cmp.Or(step.Target, r.Target)
	r.Timeout = cmp.Or(step.Timeout, r.Timeout)
	r.StartWithin = cmp.Or(step.StartWithin, r.StartWithin)
	r.Vars = Merge(r.Vars, step.Vars)
	return r
}

func (r Remote) check(p *problems) {
	p.add(checkTarget(r.Target), "target")
	p.add(r.Vars.Check(), "vars")
	if r.Function != "" {
		p.add(CheckCall(r.Function, r.Args), "function")
	} else if r.Args != nil {
		p.add(errors.New("args belong to a function"), "args")
	}
}

// JobTemplate is work that steps refer to by name.
type JobTemplate struct {
	Header
	Remote
}

func (t *JobTemplate) check(p *problems) {
	if (t.Run == "") == (t.Function == "") {
		p.add(errors.New("give exactly one of run and function"))
	}
	t.Remote.check(p)
}
