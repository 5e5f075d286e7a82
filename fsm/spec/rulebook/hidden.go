package rulebook

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"opsmesh/fsm/conceal"
	"opsmesh/fsm/core"
	"opsmesh/fsm/jinja"
	"opsmesh/fsm/secret"
	"opsmesh/fsm/spec/param"
)

// untagVaults lets the decoder take a !vault value as the text that it is.
func untagVaults(node *yaml.Node) {
	if node.Tag == "!vault" && strings.HasPrefix(node.Value, vaultHeader) {
		node.Tag = "!!str"
	}
	for _, member := range node.Content {
		untagVaults(member)
	}
}

// hoistVaults moves each vault value of a tree into a variable, which is then kept as secret as any other.
func hoistVaults(node *yaml.Node, vars param.Vars) {
	if node == nil {
		return
	}
	if node.Kind == yaml.ScalarNode && strings.HasPrefix(node.Value, vaultHeader) {
		name := fmt.Sprintf("vault_%.4x_secret", sha256.Sum256([]byte(node.Value)))
		vars[name], node.Value = core.JSON(node.Value), "{{ "+name+" }}"
	}
	for _, member := range node.Content {
		hoistVaults(member, vars)
	}
}

// openVaults decrypts the vault values among variables, and names those that had any.
func (d reader) openVaults(vars param.Vars, passwords []string) (names []string, err error) {
	loader := NewLoader(d.Work, nil)
	var open func(any) any
	open = func(value any) any {
		switch value := value.(type) {
		case string:
			if err == nil && strings.HasPrefix(value, vaultHeader) {
				value, err = loader.openVault(value, passwords)
			}
			return value
		case []any:
			for i := range value {
				value[i] = open(value[i])
			}
		case map[string]any:
			for key := range value {
				value[key] = open(value[key])
			}
		}
		return value
	}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if bytes.Contains(vars[name], []byte(`"`+vaultHeader)) {
			value, _ := jinja.Decode(vars[name]) // checked on its way in
			vars[name], names = core.JSON(open(value)), append(names, name)
		}
	}
	return names, err
}

// shown gives variables as readers will see them, or nil if they will see all.
func shown(vars param.Vars, secrets []string) param.Vars {
	masked, hides := param.Vars{}, false
	for name, value := range vars {
		masked[name] = conceal.Shown(name, value)
		if slices.Contains(secrets, name) {
			masked[name] = core.JSON(secret.Mask)
		}
		hides = hides || !bytes.Equal(masked[name], value)
	}
	if !hides {
		return nil
	}
	return masked
}
