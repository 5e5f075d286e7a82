package job

import (
	"fmt"
	"strings"

	"opsmesh/fsm/match"
)

// unfit finds the nodes that a job with secrets must pass over, and refuses a job that would have none left.
// One impostor does not keep the work from the others.
func (m *Machine) unfit(target string, nodes []string, terms Terms) (map[string]string, error) {
	if !terms.Call.Sealed() {
		return nil, nil
	}
	// An inventory lists nodes by name.
	if strings.HasPrefix(target, "inventory ") && terms.Nodes != nil {
		target = "?*"
	}
	fits, err := match.ParseTarget(target)
	if err != nil {
		return nil, err
	}
	unfit := map[string]string{}
	for _, node := range nodes {
		if err := m.nodes.Vouch(node, fits); err != nil && node != terms.Owner {
			unfit[node] = err.Error()
		}
	}
	if len(nodes) > 0 && len(unfit) == len(nodes) {
		return nil, fmt.Errorf("%s: %s", nodes[0], unfit[nodes[0]])
	}
	return unfit, nil
}
