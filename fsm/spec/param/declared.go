package param

import (
	"encoding/json"
	"fmt"
	"strings"

	"opsmesh/fsm/conceal"
)

// AsDeclared gives a launch's value the type of the variable's default, if that is a switch or a number. As a text it
// would make every comparison in a condition false, and so skip a gate or ignore a dry run.
func AsDeclared(name string, value, declared json.RawMessage) (json.RawMessage, error) {
	if conceal.Hidden(value) {
		return value, nil
	}
	text := string(value)
	_ = json.Unmarshal(value, &text) // any other value stays JSON
	var want string
	switch {
	case string(declared) == "true" || string(declared) == "false":
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return json.RawMessage("true"), nil
		case "false", "no", "off", "0":
			return json.RawMessage("false"), nil
		}
		want = "true or false"
	case !isNumber(string(declared)):
		return value, nil
	case isNumber(text):
		return json.RawMessage(strings.TrimSpace(text)), nil
	default:
		want = "a number"
	}
	return nil, fmt.Errorf("variable %q must be %s, as its default %s is: to take any text, write the default in quotes", name, want, declared)
}

func isNumber(text string) bool {
	return text != "" && strings.ContainsAny(text[:1], "-0123456789") && json.Valid([]byte(text))
}
