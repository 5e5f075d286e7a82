package reactor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"opsmesh/fsm/conceal"
	"opsmesh/fsm/condition"
	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/jinja"
	"opsmesh/fsm/job"
	"opsmesh/fsm/match"
	"opsmesh/fsm/reaction"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/builtin"
	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/hostlist"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/rulebook"
	"opsmesh/fsm/task"
	"opsmesh/fsm/watch"
	"opsmesh/fsm/workflow"
)

func (f *firing) step(a rulebook.Action, arguments rulebook.Arguments) (reaction.Step, error) {
	step, name := reaction.Step{Action: a.Types()[0]}, text(f.plain(arguments.Name))
	withEvents := func(t *rulebook.TemplateAction) bool { return t.IncludeEvents == nil || *t.IncludeEvents }
	switch {
	case a.RunPlaybook != nil:
		step.Job = f.playbook(a.RunPlaybook, name, f.fields(arguments.Data))
	case a.Exec != nil:
		step.Job = f.exec(a.Exec, arguments)
	case a.RunJobTemplate != nil:
		t := a.RunJobTemplate
		step.Template = &workflow.OneJob{
			Name: check.Slug(name), Within: f.book.Target, Limits: f.limits(f.hosts(false), hostList(f.plain(arguments.Limit))),
			Vars: f.fields(arguments.Data), Retries: t.Again(), RetryDelay: t.Delay,
		}
		step.Context = f.context(withEvents(t))
	case a.RunWorkflowTemplate != nil:
		step.Workflow = &workflow.Launch{Workflow: check.Slug(name), Vars: f.fields(arguments.Data)}
		step.Context = f.context(withEvents(a.RunWorkflowTemplate))
	case a.ValidateIPs != nil:
		step.Addresses = &ipqueue.Addition{Addresses: texts(f.plain(arguments.Data)), Validation: name}
	case a.PostEvent != nil:
		step.Event = f.post(a.PostEvent, name, core.JSON(f.fields(arguments.Data)))
	case a.Debug != nil || a.PrintEvent != nil:
		step.Event = f.debug(cmp.Or(a.Debug, &rulebook.DebugAction{}), arguments.Data)
	}
	if step.Event != nil && len(step.Event.Data) > event.MaxData {
		f.fail(errors.New("the event would be larger than 1 MiB"))
	}
	return step, f.err
}

// hostList gives a list of hosts as Ansible's pattern, which narrows both a target and an inventory. Nothing gives nothing.
func hostList(value any) string {
	if value == nil || value == "" {
		return ""
	}
	// An empty list means no host, and must not read as no limit.
	return cmp.Or(strings.Join(texts(value), ","), "!all")
}

// hosts is what the rulebook's hosts leave of its target.
func (f *firing) hosts(needsNode bool) string {
	switch {
	case !f.book.Local():
		return f.book.Hosts
	case f.node == "" && needsNode:
		f.fail(errors.New("hosts: localhost means the node that the event came from, and this one came from none"))
	case f.node != "":
		return "L@" + f.node
	}
	return ""
}

// limits adds those of the events' meta.hosts. Whatever they say, they can only take nodes away.
func (f *firing) limits(limits ...string) []string {
	for _, h := range f.hits {
		meta, _ := h.seen(masked)["meta"].(map[string]any)
		limits = append(limits, hostList(meta["hosts"]))
	}
	return slices.DeleteFunc(slices.Compact(limits), func(limit string) bool { return hostlist.AsTarget(limit) == "*" })
}

// job places work on a fixed target, or else within the rulebook's.
func (f *firing) job(request job.Request, narrowing string, call task.Call) *reaction.Job {
	j := &reaction.Job{Request: request, Terms: job.Terms{Call: call}}
	if j.Target == "" {
		if narrowing == "" {
			narrowing, j.Local = f.hosts(true), f.book.Local()
		}
		j.Target = cmp.Or(f.book.Target, "L@"+f.node)
		for _, limit := range f.limits(narrowing) {
			j.Target = match.Limit(j.Target, hostlist.AsTarget(limit))
		}
	}
	if !slices.ContainsFunc(f.hits, func(h hit) bool { return h.trigger.secret && h.Event.Source != event.NodeSource+f.node }) {
		j.Terms.Owner = f.node
	}
	if f.err == nil {
		f.fail(builtin.CheckCall(j.Function, j.Args))
	}
	return j
}

func (f *firing) playbook(a *rulebook.PlaybookAction, name string, vars param.Vars) *reaction.Job {
	playbook := &task.Playbook{PlaybookOptions: spec.PlaybookOptions{Verbosity: a.Verbosity}}
	if change := f.metadata(masked); change["playbook_path"] == name {
		playbook.SHA256 = text(change["playbook_sha256"]) // whoever chose the playbook may also choose how it runs
	} else {
		f.checkSteering(a.ExtraVars, vars)
	}
	vars = param.Merge(f.context(true), vars)
	if name == "" {
		f.fail(errors.New("the playbook's name is empty"))
	}
	j := f.job(job.Request{Function: builtin.Playbook, Args: []string{name}, Timeout: param.Duration(a.Timeout)}, "", task.Call{Vars: vars, Playbook: playbook})
	j.Terms.Retries, j.Terms.RetryDelay = a.Again(), a.Delay
	return j
}

// checkSteering refuses a variable that could make Ansible run any command, unless the rule itself names it.
func (f *firing) checkSteering(written json.RawMessage, vars param.Vars) {
	if bytes.HasPrefix(written, []byte("{")) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if spec.SteersAnsible(name) {
			f.fail(fmt.Errorf("variable %q could make Ansible run any command, so the rule must name it in extra_vars", name))
		}
	}
}

func (f *firing) exec(a *rulebook.ExecAction, arguments rulebook.Arguments) *reaction.Job {
	function, _ := a.Call()
	request := job.Request{
		Target: a.Target, Function: function, Args: slices.Concat(a.Script(), texts(f.plain(arguments.Args))),
		Batch: a.Batch, Timeout: param.Duration(a.Timeout),
	}
	var narrowing string
	if jinja.IsTemplate(a.Target) {
		if request.Target, narrowing = "", hostList(f.plain(arguments.Limit)); narrowing == "" {
			f.fail(errors.New("the target is empty"))
		}
	}
	// Only what the rule names is passed, so that a secret in the event does not travel by accident.
	vars := param.Vars(f.fields(arguments.Data))
	f.fail(vars.Check())
	return f.job(request, narrowing, task.Call{Vars: vars})
}

func (f *firing) post(a *rulebook.PostAction, tag string, data json.RawMessage) *reaction.Event {
	data, err := conceal.Seal(data, f.keys.SealValue)
	f.fail(err)
	if a.Tag == "" {
		return &reaction.Event{Tag: watch.SourceTag(cmp.Or(check.Slug(a.Ruleset), f.book.Name), watch.Posted, f.node), Data: data}
	}
	f.fail(event.CheckTag(tag))
	return &reaction.Event{Tag: tag, Data: data}
}

// debug shows only what a reader may see.
func (f *firing) debug(a *rulebook.DebugAction, message *jinja.Template) *reaction.Event {
	shown := map[string]any{}
	switch {
	case a.Msg != nil:
		_, shown["msg"] = f.render(message)
	case a.Var != "":
		path, _ := condition.ParsePath(a.Var) // checked at apply
		var found bool
		if shown["msg"], found = path.Lookup(f.scope(masked)); !found {
			f.fail(fmt.Errorf("%s is not defined", a.Var))
		}
	default:
		shown = f.events(masked)
	}
	shown["rulebook"], shown["rule"] = f.book.Name, f.Name
	return &reaction.Event{Tag: reaction.TagPrefix + f.book.Name + "/debug", Data: core.JSON(shown)}
}
