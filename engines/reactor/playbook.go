package reactor

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"opsmesh/fsm/core"
	"opsmesh/fsm/job"
	"opsmesh/fsm/reaction"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/builtin"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/rulebook"
	"opsmesh/fsm/task"
	"opsmesh/fsm/workflow"
)

// The variable in which a module is given its arguments, and the artifact in which it leaves its result.
const (
	moduleArgs   = "opsmesh_module_args"
	moduleResult = "module_result"
)

// keepFacts is the variable that has a playbook's last set_fact taken for its artifacts.
const keepFacts = "opsmesh_keep_facts"

func (f *firing) playbook(step *reaction.Step, a *rulebook.PlaybookAction, name string) {
	vars, playbook := f.fields(dataOf), &task.Playbook{}
	switch change := f.metadata(masked); {
	case name == "":
		f.fail(errors.New("the playbook's name is empty"))
	case change["playbook_path"] == name && (a.SetFacts || a.PostEvents):
		f.fail(errors.New("set_facts and post_events do not apply to a playbook from the metadata"))
	case change["playbook_path"] == name:
		playbook.SHA256 = text(change["playbook_sha256"]) // whoever chose the playbook may also choose how it runs
	case f.book.Project != "" && !path.IsAbs(name) && !filepath.IsLocal(name):
		f.fail(fmt.Errorf("playbook %.200q lies outside the project", name))
	default:
		f.checkSteering(vars)
	}
	if a.SetFacts || a.PostEvents {
		vars[keepFacts] = core.JSON(true)
	}
	f.ansible(step, a.Ansible, name, vars, playbook)
}

// module runs a playbook of one task. Its arguments come in a variable, so that Ansible does not render them again.
func (f *firing) module(step *reaction.Step, a *rulebook.ModuleAction) {
	vars, arguments := f.fields(dataOf), f.fields(argsOf)
	f.checkSteering(vars)
	references := map[string]string{}
	for name := range arguments {
		f.fail(param.Vars{name: nil}.Check())
		references[name] = fmt.Sprintf("{{ %s['%s'] }}", moduleArgs, name)
	}
	vars[moduleArgs] = core.JSON(arguments)
	tasks := []map[string]any{{"name": a.Name, a.Name: references, "register": moduleResult}}
	if a.SetFacts || a.PostEvents {
		data := map[string]string{moduleResult: "{{ " + moduleResult + " }}"}
		result := map[string]any{"aggregate": false, "data": data}
		tasks = append(tasks, map[string]any{"name": "Keep the result", "ansible.builtin.set_stats": result})
	}
	play := []map[string]any{{"name": f.book.Name, "hosts": "all", "gather_facts": false, "tasks": tasks}}
	if f.book.Inventory != "" && f.book.Local() {
		play[0]["hosts"] = "localhost" // which Ansible knows without an inventory, but leaves out of all
	}
	step.ResultKey = moduleResult
	f.ansible(step, a.Ansible, a.Name, vars, &task.Playbook{Text: string(core.JSON(play))})
}

// ansible starts a job, or else a run: that updates a project or an inventory first, and gathers the artifacts.
func (f *firing) ansible(step *reaction.Step, a rulebook.Ansible, name string, vars param.Vars,
	playbook *task.Playbook,
) {
	b, options := f.book, spec.PlaybookOptions{Verbosity: a.Verbosity}
	inProject := b.Project != "" && !path.IsAbs(name)
	if playbook.SHA256 != "" || (!inProject && b.Inventory == "" && !a.SetFacts && !a.PostEvents) {
		playbook.PlaybookOptions = options
		request := job.Request{Function: builtin.Playbook, Args: []string{name}, Timeout: param.Duration(a.Timeout)}
		step.Job = f.job(request, "", task.Call{Vars: param.Merge(f.context(true), vars), Playbook: playbook})
		step.Job.Terms.Retries, step.Job.Terms.RetryDelay = a.Again(), a.Delay
		return
	}
	work := &spec.Remote{
		Playbook: name, PlaybookText: playbook.Text, Inventory: b.Inventory,
		Timeout: param.Duration(a.Timeout), PlaybookOptions: options,
	}
	if inProject {
		work.Project = b.Project
	}
	one := &workflow.OneJob{Name: b.Name, Work: work, Within: b.Target, Retries: a.Again(), RetryDelay: a.Delay}
	if b.Inventory != "" {
		work.Limit, one.Limits = b.Hosts, f.limits()
	} else {
		one.Limits = f.limits(f.hosts(true))
		if one.Within == "" {
			one.Within = "L@" + f.node
		}
	}
	// The work is the rule's own, so there is nobody else to ask which variables it takes.
	one.Vars, one.Declared = vars, slices.Sorted(maps.Keys(vars))
	step.Template, step.Context = one, f.context(true)
}
