package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"opsmesh/fsm/condition"
	"opsmesh/fsm/core"
	"opsmesh/fsm/jinja"
)

// KindRulebook is the kind of a Rulebook.
const KindRulebook Kind = "Rulebook"

const maxRules = 10_000

// Rulebook is one ruleset of ansible-rulebook, with the target to which it was applied.
type Rulebook struct {
	Header
	// Title is the ruleset's name as written, if that could not be a resource's name.
	Title  string `json:"title,omitempty"`
	Target string `json:"target,omitempty"`
	Vars   Vars   `json:"vars,omitempty"`
	MaxAge Span   `json:"max_age,omitempty"`

	Hosts              string        `json:"hosts,omitempty"`
	ExecutionStrategy  string        `json:"execution_strategy,omitempty"`
	MatchMultipleRules bool          `json:"match_multiple_rules,omitempty"`
	DefaultEventsTTL   Span          `json:"default_events_ttl,omitempty"`
	GatherFacts        Off           `json:"gather_facts,omitempty"`
	Sources            []EventSource `json:"sources"`
	Rules              []Rule        `json:"rules"`
}

// Rule is a condition and what to do when it holds.
type Rule struct {
	Name      string    `json:"name"`
	Enabled   *bool     `json:"enabled,omitempty"`
	Condition Trigger   `json:"condition"`
	Throttle  *Throttle `json:"throttle,omitempty"`
	Action    *Action   `json:"action,omitempty"`
	Actions   []Action  `json:"actions,omitempty"`
}

// Trigger is exactly one way to combine conditions. A lone condition is a list of one under All.
type Trigger struct {
	All     []string `json:"all,omitempty"`
	Any     []string `json:"any,omitempty"`
	NotAll  []string `json:"not_all,omitempty"`
	Timeout Span     `json:"timeout,omitempty"`
}

func (Trigger) reshape(node *yaml.Node) *yaml.Node { return shorthandFor("all", node) }

// MarshalJSON writes a lone condition as text.
func (t Trigger) MarshalJSON() ([]byte, error) {
	if len(t.All) == 1 && t.Timeout == 0 {
		return core.JSON(t.All[0]), nil
	}
	type fields Trigger
	return core.JSON(fields(t)), nil
}

// Entries lists the conditions.
func (t Trigger) Entries() []string { return slices.Concat(t.All, t.Any, t.NotAll) }

// Joins reports whether the trigger waits for separate events.
func (t Trigger) Joins() bool { return len(t.All)+len(t.NotAll) > 1 }

// Throttle limits how often a rule fires for each group of events.
type Throttle struct {
	GroupBy          []string `json:"group_by_attributes"`
	OnceWithin       Span     `json:"once_within,omitempty"`
	OnceAfter        Span     `json:"once_after,omitempty"`
	Within           Span     `json:"within,omitempty"`
	AccumulateWithin Span     `json:"accumulate_within,omitempty"`
	Threshold        int      `json:"threshold,omitempty"`
}

// Span is a Duration that may also be written as "5 minutes".
type Span Duration

var (
	spanWords = regexp.MustCompile(`^(\d+) +(millisecond|second|minute|hour|day)s?$`)
	spanUnits = map[string]string{"millisecond": "ms", "second": "s", "minute": "m", "hour": "h", "day": "d"}
)

// UnmarshalText reads a span.
func (s *Span) UnmarshalText(text []byte) error {
	short := string(text)
	if parts := spanWords.FindStringSubmatch(short); parts != nil {
		short = parts[1] + spanUnits[parts[2]]
	}
	if (*Duration)(s).Set(short) != nil || *s == 0 {
		return fmt.Errorf("%q is not a time above zero, such as 90s or 5 minutes", text)
	}
	return nil
}

// MarshalText writes a span.
func (s Span) MarshalText() ([]byte, error) { return Duration(s).MarshalText() }

// Off is a switch of ansible-rulebook that is not supported, and so may only be off.
type Off bool

// UnmarshalText refuses anything but false.
func (*Off) UnmarshalText(text []byte) error {
	if !slices.Contains([]string{"false", "no", "off"}, strings.ToLower(string(text))) {
		return errors.New("this is not supported")
	}
	return nil
}

// Ruleset is the name that playbooks are told.
func (r *Rulebook) Ruleset() string { return cmp.Or(r.Title, r.Name) }

// Patience is how old a trigger may be and still be acted on.
func (r *Rulebook) Patience() time.Duration { return cmp.Or(time.Duration(r.MaxAge), time.Hour) }

// Local reports whether actions run on the node that the event came from.
func (r *Rulebook) Local() bool { return r.Hosts == "localhost" || r.Hosts == "127.0.0.1" }

// Steps lists the rule's actions.
func (r Rule) Steps() []Action {
	if r.Action != nil {
		return []Action{*r.Action}
	}
	return r.Actions
}

// Active reports whether the rule is enabled.
func (r Rule) Active() bool { return r.Enabled == nil || *r.Enabled }

// Values gives the variables as templates and conditions read them.
func (v Vars) Values() map[string]any {
	values := make(map[string]any, len(v))
	for name, raw := range v {
		values[name], _ = jinja.Decode(raw) // checked on its way in
	}
	return values
}

// Conditions parses a trigger, with the templates in its quoted texts filled in from the variables.
func (t Trigger) Conditions(vars map[string]any) (conditions []*condition.Condition, names []string, err error) {
	for i, text := range t.Entries() {
		parsed, err := condition.ParseExpanding(text, func(quoted string) (any, error) { return render(quoted, vars) })
		if err != nil {
			return nil, nil, err
		}
		for _, path := range parsed.Paths() {
			if err := checkPath(path, vars, names); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", path, err)
			}
		}
		name := cmp.Or(parsed.Name(), "m_"+strconv.Itoa(i))
		if slices.Contains(names, name) {
			return nil, nil, fmt.Errorf("events.%s is assigned twice", name)
		}
		conditions, names = append(conditions, parsed), append(names, name)
	}
	return conditions, names, nil
}

func render(value any, vars map[string]any) (any, error) {
	template, err := jinja.Compile(value)
	if err != nil {
		return nil, err
	}
	return template.Render(jinja.NewScope(vars))
}

func checkPath(path condition.Path, vars map[string]any, earlier []string) error {
	switch path.Root() {
	case "event":
	case "events":
		if !slices.Contains(earlier, path.Field()) {
			return errors.New("no earlier condition of this rule has that name")
		}
	case "vars":
		if _, found := path.Lookup(map[string]any{"vars": vars}); !found {
			return errors.New("there is no such variable: give it with -e")
		}
	case "fact", "facts":
		return errors.New("facts are not supported")
	default:
		return errors.New("a path starts with event, events or vars")
	}
	return nil
}

// Paths parses the attributes by which events are grouped.
func (t *Throttle) Paths() (paths []condition.Path, err error) {
	for _, attribute := range t.GroupBy {
		path, err := condition.ParsePath(attribute)
		if err != nil || path.Root() != "event" {
			return nil, cmp.Or(err, fmt.Errorf("%q does not start with event", attribute))
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func (t *Throttle) check() error {
	_, err := t.Paths()
	switch spans := []Span{t.OnceWithin, t.OnceAfter, t.Within, t.AccumulateWithin}; {
	case len(slices.DeleteFunc(spans, isZero)) != 1:
		return errors.New("a throttle has exactly one of once_within, once_after, within and accumulate_within")
	case t.GroupBy == nil:
		return errors.New("a throttle needs group_by_attributes")
	case (t.AccumulateWithin > 0) != (t.Threshold > 0) || t.Threshold < 0:
		return errors.New("accumulate_within and a positive threshold go together")
	}
	return err
}

func (t Trigger) check(vars map[string]any) error {
	switch lists := []int{len(t.All), len(t.Any), len(t.NotAll)}; {
	case len(slices.DeleteFunc(lists, isZero)) != 1:
		return errors.New("a condition is a text, or exactly one of all, any and not_all")
	case t.NotAll != nil && (t.Timeout == 0 || len(t.NotAll) < 2):
		return errors.New("not_all needs a timeout and at least two conditions")
	case t.Any != nil && t.Timeout > 0:
		return errors.New("any takes no timeout: it fires at its first match")
	}
	_, _, err := t.Conditions(vars)
	return err
}

func (r Rule) check(p *problems, book *Rulebook, vars map[string]any) {
	p.add(r.Condition.check(vars), "condition")
	if r.Throttle != nil {
		if p.add(r.Throttle.check(), "throttle"); r.Condition.Joins() {
			p.add(errors.New("a throttle does not apply to all or not_all"), "throttle")
		}
	}
	if (r.Action == nil) == (len(r.Actions) == 0) {
		p.add(errors.New("give exactly one of action and actions"))
	}
	if r.Action != nil {
		p.add(r.Action.check(book), "action")
	}
	for i, action := range r.Actions {
		p.add(action.check(book), "actions", strconv.Itoa(i))
	}
}

func (r *Rulebook) check(p *problems) {
	p.add(checkTarget(r.Target), "target")
	p.add(r.Vars.Check(), "vars")
	p.add(OneOf("execution_strategy", r.ExecutionStrategy, "sequential", "parallel"), "execution_strategy")
	if !r.Local() {
		p.add(checkTarget(HostsTarget(r.Hosts)), "hosts")
	}
	if len(r.Sources) == 0 || len(r.Rules) == 0 || len(r.Rules) > maxRules {
		p.add(fmt.Errorf("a rulebook has at least one source, and 1 to %d rules", maxRules))
	}
	r.checkSources(p)
	vars, names := r.Vars.Values(), map[string]bool{}
	for i, rule := range r.Rules {
		at := []string{"rules", strconv.Itoa(i)}
		if strings.TrimSpace(rule.Name) == "" || len(rule.Name) > 512 || names[rule.Name] {
			p.add(fmt.Errorf("rule %.80q: each rule needs a name of its own, of up to 512 bytes", rule.Name), at...)
		}
		names[rule.Name] = true
		p.within(fmt.Sprintf("rule %q", rule.Name), at, func(p *problems) { rule.check(p, r, vars) })
	}
	// A variable that only a source used, such as a webhook's token, has done its work.
	written := string(core.JSON(r.Rules))
	maps.DeleteFunc(r.Vars, func(name string, _ json.RawMessage) bool { return !strings.Contains(written, name) })
}

// checkSources also names each source that has no name after its plugin.
func (r *Rulebook) checkSources(p *problems) {
	names := map[string]bool{}
	for i := range r.Sources {
		source, at := &r.Sources[i], []string{"sources", strconv.Itoa(i)}
		if err := source.check(); err != nil {
			p.add(err, at...)
			continue
		}
		plugin := source.Types()[0]
		if source.Bus == nil && r.Target == "" {
			p.add(fmt.Errorf("the source %s runs on nodes: say which with --target", plugin), at...)
		}
		if source.Name == "" {
			if source.Name = plugin; names[plugin] {
				source.Name += "-" + strconv.Itoa(i+1)
			}
		}
		if names[Slug(source.Name)] {
			p.add(fmt.Errorf("two sources are named %q", source.Name), at...)
		}
		names[Slug(source.Name)] = true
	}
}

func (r *Rulebook) checkReferences(find Finder) error {
	for _, rule := range r.Rules {
		for _, action := range rule.Steps() {
			if err := action.checkReferences(find); err != nil {
				return fmt.Errorf("rule %q: %w", rule.Name, err)
			}
		}
	}
	return nil
}

// HostsTarget gives Ansible's "all" or "a,b" as a target. Anything else already is one.
func HostsTarget(hosts string) string {
	switch {
	case hosts == "" || hosts == "all":
		return "*"
	case strings.Contains(hosts, "@"):
		return hosts
	}
	return strings.ReplaceAll(hosts, ",", " or ")
}
