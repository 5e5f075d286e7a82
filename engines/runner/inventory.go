package runner

import (
	"opsmesh/fsm/spec"
	"opsmesh/fsm/task"
)

// inventoryReader has a script, or ansible-inventory for a project's file, print its list into the artifacts.
func inventoryReader(dir string, call task.Call) (launch, error) {
	argv, err := []string{"ansible-inventory", "--export", "--inventory=" + call.Args[1]}, needProgram("ansible-inventory")
	if spec.SourceType(call.Args[0]) == spec.SourceScript {
		argv, err = command(dir, call.Args[1:])
	}
	return launch{
		argv: append([]string{"/bin/sh", "-c", `exec "$@" --list >"$OPSMESH_ARTIFACTS"`, "sh"}, argv...),
		// By default a file that cannot be read is only a warning, and would empty the inventory.
		env: append(ansibleEnv(), "ANSIBLE_INVENTORY_UNPARSED_FAILED=true", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=true"),
	}, err
}
