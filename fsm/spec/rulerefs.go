package spec

import (
	"fmt"

	"opsmesh/fsm/jinja"
	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/meta"
	"opsmesh/fsm/spec/rulebook"
)

func checkRuleReferences(r *rulebook.Rulebook, find Finder) error {
	for _, rule := range r.Rules {
		for _, action := range rule.Steps() {
			if err := checkActionReferences(action, find); err != nil {
				return fmt.Errorf("rule %q: %w", rule.Name, err)
			}
		}
	}
	return nil
}

func checkActionReferences(a rulebook.Action, find Finder) error {
	var kinds []meta.Kind
	var name string
	switch {
	case a.RunJobTemplate != nil:
		kinds, name = []meta.Kind{KindJobTemplate}, a.RunJobTemplate.Name
	case a.RunWorkflowTemplate != nil:
		kinds, name = []meta.Kind{KindRollout, KindWorkflow}, a.RunWorkflowTemplate.Name
	case a.ValidateIPs != nil:
		kinds, name = []meta.Kind{KindValidation}, a.ValidateIPs.Validation
	case a.PostEvent != nil:
		kinds, name = []meta.Kind{KindRulebook}, a.PostEvent.Ruleset
	}
	var err error
	for _, kind := range kinds {
		if _, err = find(kind, check.Slug(name)); err == nil || name == "" || (jinja.IsTemplate(name) && kind != KindRulebook) {
			return nil
		}
	}
	return err
}
