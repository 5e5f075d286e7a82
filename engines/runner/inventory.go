package runner

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"opsmesh/fsm/spec"
	"opsmesh/fsm/task"
)

// listThenDecrypt takes a folder of vaults, and then the command that lists the hosts. It opens the vaults with the
// same settings, only to learn their variables' names.
const listThenDecrypt = `vaults=$1; shift; "$@" --list >"$OPSMESH_ARTIFACTS" || exit
set -- "$vaults"/*; [ ! -e "$1" ] || ansible-vault decrypt "$@" >/dev/null 2>&1 || true`

// inventoryReader has a script, or ansible-inventory for a project's file, print its list into the artifacts.
func inventoryReader(dir string, call task.Call) (launch, error) {
	vaults := filepath.Join(dir, vaultsFolder)
	if err := os.Mkdir(vaults, 0o700); err != nil {
		return launch{}, err
	}
	argv := []string{"ansible-inventory", "--export", "--inventory=" + call.Args[1]}
	var err error
	if spec.SourceType(call.Args[0]) == spec.SourceScript {
		argv, err = command(dir, call.Args[1:])
	} else {
		err = errors.Join(needProgram("ansible-inventory"), copyVaults(workDir(dir, call), call.Args[1], vaults))
	}
	return launch{
		argv: slices.Concat([]string{"/bin/sh", "-c", listThenDecrypt, "sh", vaults}, argv),
		// By default a file that cannot be read is only a warning, and would empty the inventory.
		env: append(ansibleEnv(call),
			"ANSIBLE_INVENTORY_UNPARSED_FAILED=true", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=true"),
	}, err
}
