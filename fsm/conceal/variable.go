package conceal

import (
	"encoding/json"

	"opsmesh/fsm/secret"
)

// IsSecretKey reports whether a name says that its value is a secret.
func IsSecretKey(name string) bool { return isSecret([]byte(name)) }

// Blank reports whether a value could hide nothing: a switch, or a placeholder for one that is given later.
func Blank(value json.RawMessage) bool {
	switch string(value) {
	case "", "null", "true", "false", `""`, "[]", "{}":
		return true
	}
	return false
}

// Variable seals a variable's whole value if its name is a secret key, and otherwise the secrets inside it.
// Blank values stay as they are, so that declaring a variable does not make its steps need proven nodes.
func Variable(name string, value json.RawMessage, seal Sealer) (json.RawMessage, error) {
	unlessBlank := func(value json.RawMessage) json.RawMessage {
		if Blank(value) {
			return value
		}
		return seal(value)
	}
	if !IsSecretKey(name) {
		return Seal(value, unlessBlank)
	} else if Hidden(value) {
		return value, nil
	}
	return unlessBlank(value), nil
}

// Hidden reports whether a whole value is sealed or masked.
func Hidden(value json.RawMessage) bool { return string(secret.Masked(value)) == `"`+secret.Mask+`"` }

// Shown gives a variable's value as readers see it, also if it was stored before it would have been sealed.
func Shown(name string, value json.RawMessage) json.RawMessage {
	cleared, err := Variable(name, value, Discard)
	if err != nil {
		return Discard(nil)
	}
	return secret.Masked(cleared)
}

// Holds reports whether a variable holds a secret, sealed or not.
func Holds(name string, value json.RawMessage) bool {
	return (IsSecretKey(name) || Suspect(value)) && string(Shown(name, value)) != string(value)
}
