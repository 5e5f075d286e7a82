package rulebook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"opsmesh/fsm/condition"
	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/fsm/jinja"
	"opsmesh/fsm/spec/builtin"
	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/param"
)

// Action is exactly one thing that a rule does. Its texts and payloads may be templates, but a script may not.
type Action struct {
	RunPlaybook         *PlaybookAction `json:"run_playbook,omitempty"`
	RunJobTemplate      *TemplateAction `json:"run_job_template,omitempty"`
	RunWorkflowTemplate *TemplateAction `json:"run_workflow_template,omitempty"`
	PostEvent           *PostAction     `json:"post_event,omitempty"`
	Debug               *DebugAction    `json:"debug,omitempty"`
	PrintEvent          *PrintAction    `json:"print_event,omitempty"`
	None                *struct{}       `json:"none,omitempty"`
	Exec                *ExecAction     `json:"exec,omitempty"`
	ValidateIPs         *ValidateAction `json:"validate_ips,omitempty"`
}

// Attempts are the options that ansible-rulebook's three run actions share.
type Attempts struct {
	Retry      bool           `json:"retry,omitempty"`
	Retries    int            `json:"retries,omitempty"`
	Delay      param.Duration `json:"delay,omitempty"`
	SetFacts   Off            `json:"set_facts,omitempty"`
	PostEvents Off            `json:"post_events,omitempty"`
}

// Again is how many attempts may follow the first.
func (a Attempts) Again() int {
	if a.Retry {
		return max(1, a.Retries)
	}
	return a.Retries
}

// PlaybookAction runs a playbook that is on the node.
type PlaybookAction struct {
	Name      string          `json:"name"`
	ExtraVars json.RawMessage `json:"extra_vars,omitempty"`
	Verbosity int             `json:"verbosity,omitempty"`
	Timeout   param.Span      `json:"timeout,omitempty"`
	CopyFiles Off             `json:"copy_files,omitempty"`
	JSONMode  Off             `json:"json_mode,omitempty"`
	Attempts
}

// TemplateAction starts a JobTemplate or a Workflow.
type TemplateAction struct {
	Name string `json:"name"`
	// Organization is required by ansible-rulebook. A mesh is one organization, whatever its name.
	Organization  string  `json:"organization,omitempty"`
	JobArgs       JobArgs `json:"job_args,omitzero"`
	IncludeEvents *bool   `json:"include_events,omitempty"`
	Attempts
}

// JobArgs are what a launch is given.
type JobArgs struct {
	ExtraVars json.RawMessage `json:"extra_vars,omitempty"`
	Limit     string          `json:"limit,omitempty"`
}

// PostAction sends an event to a rulebook or, with a tag, to the whole bus.
type PostAction struct {
	Event   json.RawMessage `json:"event"`
	Ruleset string          `json:"ruleset,omitempty"`
	Tag     string          `json:"tag,omitempty"`
}

// DebugAction reports a message, one value, or else the event.
type DebugAction struct {
	Msg json.RawMessage `json:"msg,omitempty"`
	Var string          `json:"var,omitempty"`
}

// PrintAction reports the event.
type PrintAction struct {
	Pretty bool `json:"pretty,omitempty"`
}

// ExecAction starts a job.
type ExecAction struct {
	Run      string          `json:"run,omitempty"`
	Function string          `json:"function,omitempty"`
	Args     []string        `json:"args,omitempty"`
	Target   string          `json:"target,omitempty"`
	Vars     json.RawMessage `json:"vars,omitempty"`
	Batch    string          `json:"batch,omitempty"`
	Timeout  param.Span      `json:"timeout,omitempty"`
}

// Call gives the work as a function and its arguments.
func (e *ExecAction) Call() (function string, args []string) {
	if e.Run != "" {
		return builtin.Shell, []string{e.Run}
	}
	return e.Function, e.Args
}

// ValidateAction queues addresses.
type ValidateAction struct {
	Addresses  json.RawMessage `json:"addresses"`
	Validation string          `json:"validation,omitempty"`
}

// Types names the action's kinds. A valid action has exactly one.
func (a Action) Types() []string {
	return check.Present(map[string]bool{
		"run_playbook": a.RunPlaybook != nil, "run_job_template": a.RunJobTemplate != nil, "run_workflow_template": a.RunWorkflowTemplate != nil,
		"post_event": a.PostEvent != nil, "debug": a.Debug != nil, "print_event": a.PrintEvent != nil, "none": a.None != nil,
		"exec": a.Exec != nil, "validate_ips": a.ValidateIPs != nil,
	})
}

// Arguments are the parts of an action that are rendered when it fires.
type Arguments struct {
	// Name is of a playbook, a template, a tag or a validation.
	Name *jinja.Template
	// Data is variables, an event, a message or addresses.
	Data  *jinja.Template
	Args  *jinja.Template
	Limit *jinja.Template
}

// Arguments compiles the action's templates.
func (a Action) Arguments() (Arguments, error) {
	var name, limit string
	var data json.RawMessage
	var args []string
	switch template := cmp.Or(a.RunJobTemplate, a.RunWorkflowTemplate); {
	case template != nil:
		name, data, limit = template.Name, template.JobArgs.ExtraVars, template.JobArgs.Limit
	case a.RunPlaybook != nil:
		name, data = a.RunPlaybook.Name, a.RunPlaybook.ExtraVars
	case a.PostEvent != nil:
		name, data = a.PostEvent.Tag, a.PostEvent.Event
	case a.Debug != nil:
		data = a.Debug.Msg
	case a.Exec != nil:
		_, all := a.Exec.Call()
		data, args, limit = a.Exec.Vars, all[len(a.Exec.Script()):], a.Exec.Target
	case a.ValidateIPs != nil:
		name, data = a.ValidateIPs.Validation, a.ValidateIPs.Addresses
	}
	var failures []error
	compile := func(raw json.RawMessage) *jinja.Template {
		value, _ := jinja.Decode(raw) // checked on its way in
		template, err := jinja.Compile(value)
		failures = append(failures, err)
		return template
	}
	arguments := Arguments{Name: compile(core.JSON(name)), Data: compile(data), Args: compile(core.JSON(args)), Limit: compile(core.JSON(limit))}
	return arguments, errors.Join(failures...)
}

// Script is the part of a call that is code, and so is never rendered.
func (e *ExecAction) Script() []string {
	if function, args := e.Call(); builtin.Lookup(function).Script {
		return args[:min(1, len(args))]
	}
	return nil
}

func (a Action) check(book *Rulebook, l *Loader) error {
	if len(a.Types()) != 1 {
		return errors.New("give exactly one action here; several go in a list under actions")
	}
	arguments, err := a.Arguments()
	err = cmp.Or(err, l.keep(arguments.Name, arguments.Data, arguments.Args, arguments.Limit))
	switch template := cmp.Or(a.RunJobTemplate, a.RunWorkflowTemplate); {
	case err != nil:
		return err
	case a.RunWorkflowTemplate != nil && (template.Again() != 0 || template.Delay != 0 || template.JobArgs.Limit != ""):
		return errors.New("retry, retries, delay and limit are not supported for a workflow: set them on its steps")
	case template != nil:
		return cmp.Or(check.Required("name", template.Name), checkMap("extra_vars", template.JobArgs.ExtraVars), check.Retries(template.Retries))
	case a.RunPlaybook != nil:
		return cmp.Or(a.RunPlaybook.check(), book.checkHosts())
	case a.PostEvent != nil:
		return a.PostEvent.check()
	case a.Debug != nil && a.Debug.Var != "":
		if a.Debug.Msg != nil {
			return errors.New("debug takes msg or var, not both")
		}
		path, err := condition.ParsePath(a.Debug.Var)
		if err != nil {
			return err
		}
		l.note(path)
	case a.Exec != nil:
		return a.Exec.check(book)
	case a.ValidateIPs != nil:
		return check.Required("addresses", string(a.ValidateIPs.Addresses))
	}
	return err
}

func checkMap(key string, value json.RawMessage) error {
	if len(value) > 0 && value[0] != '{' && (value[0] != '"' || !jinja.IsTemplate(string(value))) {
		return fmt.Errorf("%s is a map, or a template that gives one", key)
	}
	return nil
}

func (a *PlaybookAction) check() error {
	if a.Verbosity < 0 || a.Verbosity > 5 {
		return errors.New("verbosity must be 0 to 5")
	}
	return cmp.Or(check.Required("name", a.Name), checkMap("extra_vars", a.ExtraVars), check.Retries(a.Retries))
}

func (a *PostAction) check() error {
	switch {
	case a.Tag != "" && a.Ruleset != "":
		return errors.New("post_event takes ruleset or tag, not both")
	case a.Tag != "" && event.CheckTag(a.Tag) != nil:
		return event.CheckTag(a.Tag)
	}
	return cmp.Or(check.Required("event", string(a.Event)), checkMap("event", a.Event))
}

func (e *ExecAction) check(book *Rulebook) error {
	_, err := param.Share(e.Batch).Concurrency(1)
	switch fromEvent := jinja.IsTemplate(e.Target); {
	case (e.Run == "") == (e.Function == "") || (e.Run != "" && e.Args != nil):
		return errors.New("exec takes either run, or function and args")
	case slices.ContainsFunc(e.Script(), readsEvent.MatchString):
		return errors.New(`a script is never a template, or an event could write commands: pass the value in vars and read "$VAR_name"`)
	case fromEvent && book.Target == "":
		return errors.New("a target from a template may only narrow the rulebook's own: give that with --target")
	case e.Target == "":
		err = cmp.Or(err, book.checkHosts())
	case !fromEvent:
		err = cmp.Or(err, check.Target(e.Target))
	}
	function, args := e.Call()
	if !builtin.Lookup(function).Script && slices.ContainsFunc(args, jinja.IsTemplate) && slices.Contains(builtin.Names, function) {
		return cmp.Or(err, checkMap("vars", e.Vars)) // the arguments are checked once they are rendered
	}
	return cmp.Or(err, checkMap("vars", e.Vars), builtin.CheckCall(function, args))
}

// readsEvent tells a template from the braces that a script has for its own reasons, as in docker's --format.
var readsEvent = regexp.MustCompile(`\{\{([^}]*[^.\w}])?(events?|vars)\b`)
