package link

import (
	"encoding/json"
	"errors"

	"opsmesh/fsm/conceal"
	"opsmesh/fsm/core"
	"opsmesh/fsm/task"
)

// unmasked is variables whose JSON keeps its sealed values.
type unmasked map[string]json.RawMessage

// sealResult seals the artifacts that the node has named, and the values under secret keys. A node that could have
// a sealed value stored could have it opened for its next step.
func sealResult(result task.Result, inventory bool, seal conceal.Sealer) (task.Result, error) {
	result = task.Vetted(result)
	if conceal.Forged(core.JSON([]any{result.Return, result.Reason, unmasked(result.Artifacts)})) {
		return result, errors.New("its result holds text that imitates a sealed value")
	}
	named := map[string]bool{}
	for _, path := range result.Secret {
		named[path] = true
	}
	result.Secret = nil
	if len(result.Artifacts) == 0 {
		return result, nil
	}
	sealVariable := func(v task.Variable) (json.RawMessage, error) {
		if named[v.Path] {
			return seal(v.Value), nil
		}
		return conceal.Variable(v.Name, v.Value, seal)
	}
	var err error
	result.Artifacts, err = task.MapVariables(result.Artifacts, inventory, sealVariable)
	return result, err
}
