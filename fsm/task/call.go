package task

import (
	"bytes"
	"encoding/json"

	"opsmesh/fsm/conceal"
	"opsmesh/fsm/secret"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
)

// FunctionInventory reads an inventory's source. Only an inventory update calls it.
const FunctionInventory = "inventory.read"

// Call is a function to run.
type Call struct {
	Function string            `cbor:"Function"`
	Args     []string          `cbor:"Args"`
	Vars     param.Vars        `cbor:"Vars"`
	Env      map[string]string `cbor:"Env"`
	// Tree is the digest of the project's files, in which the call runs.
	Tree     string    `cbor:"Tree,omitempty"`
	Playbook *Playbook `cbor:"Playbook,omitempty"`
	// Environment is set only through SetEnvironment.
	Environment Environment `cbor:"environment,omitzero"`
	// Masked lists the values that were opened for the node, which it must keep out of all that it reports.
	Masked []json.RawMessage `cbor:"Masked,omitempty"`
}

// Playbook is how ansible-playbook is to be run.
type Playbook struct {
	spec.PlaybookOptions
	// Text, if given, is the playbook itself, and the call's argument only its name.
	Text string `cbor:"Text"`
	// SHA256, if given, is what the file must hash to.
	SHA256 string `cbor:"SHA256,omitempty"`
	// Inventory is a file for Ansible. Without one the playbook runs against the node itself.
	Inventory json.RawMessage `cbor:"Inventory"`
	Limit     string          `cbor:"Limit"`
	// Templated names the variables that an admin wrote. Ansible evaluates no others.
	Templated   []string   `cbor:"Templated"`
	Credentials param.Vars `cbor:"Credentials"` // by use
}

// Sealed reports whether the call would give its node a secret.
func (c Call) Sealed() bool {
	for name, value := range c.Vars {
		if conceal.Holds(name, value) {
			return true
		}
	}
	if len(c.Environment.Values.Secrets()) > 0 {
		return true
	}
	return c.Playbook != nil && (len(c.Playbook.Credentials) > 0 || secret.Within(c.Playbook.Inventory))
}

// Opened returns the call as its node gets it. open gives nil for what is not the mesh's own ciphertext.
func (c Call) Opened(open func(ciphertext []byte) json.RawMessage) *Call {
	unseal := func(vars param.Vars) param.Vars {
		opened := param.Vars{}
		for name, value := range vars {
			// What was stored before such values were sealed is masked all the same.
			_, _ = conceal.Variable(name, value, func(plain json.RawMessage) json.RawMessage {
				c.Masked = append(c.Masked, bytes.Clone(plain))
				return plain
			})
			opened[name] = secret.Rewrite(value, func(ciphertext []byte) json.RawMessage {
				plain := open(ciphertext)
				if plain != nil {
					c.Masked = append(c.Masked, plain)
				}
				return plain
			})
		}
		return opened
	}
	if c.Environment.Values != nil {
		c.Environment.Values = unseal(c.Environment.Values)
	}
	if c.Vars = unseal(c.Vars); c.Playbook != nil {
		c.Playbook = new(*c.Playbook)
		c.Playbook.Credentials = unseal(c.Playbook.Credentials)
		c.Playbook.Inventory = unseal(param.Vars{"": c.Playbook.Inventory})[""]
	}
	return &c
}
