package metadata

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/rulebook"
	"opsmesh/fsm/spec/yamldoc"
)

// lookup finds a key, or follows its slashes into nested values. Clouds store only text, so text may hold the map.
func (a attributes) lookup(key string) json.RawMessage {
	if value, found := a[key]; found {
		return core.JSON(value)
	}
	first, rest, nested := strings.Cut(key, "/")
	if !nested || a[first] == nil {
		return nil
	}
	inner, _ := parseMap(first, a[first]) // what is no map holds no key
	return attributes(inner).lookup(rest)
}

// text is a value as it was written. A nested value is JSON, which is also YAML.
func text(value json.RawMessage) string {
	var written string
	if !bytes.HasPrefix(value, []byte(`"`)) || json.Unmarshal(value, &written) != nil {
		return string(value)
	}
	return written
}

func parseMap(key string, value json.RawMessage) (param.Vars, error) {
	return param.ParseVars(yamldoc.File{Name: key, Content: text(value)})
}

// parseVars keeps the parser's message to its line number, since it may quote a secret.
func parseVars(key string, value json.RawMessage) (param.Vars, error) {
	vars, err := parseMap(key, value)
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
		return nil, fmt.Errorf("%s is not valid YAML: see line %d", key, max(1, syntax.Mark.Line))
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a plain YAML map with each key once", key)
	}
	return vars, nil
}

func checkPlaybook(key, playbook string) error {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(playbook), &root); err != nil {
		return fmt.Errorf("%s is not valid YAML: %w", key, err)
	}
	if len(root.Content) != 1 || root.Content[0].Kind != yaml.SequenceNode {
		return fmt.Errorf("%s is not a playbook, which is a YAML list of plays", key)
	}
	return nil
}

func verify(w rulebook.WatchedKey, found entry) error {
	if w.SignedBy == "" {
		return nil
	}
	signer, err := w.Signer()
	signature, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(found.Signature)) // then it does not verify
	if err == nil && !ed25519.Verify(signer, []byte(text(found.Value)), signature) {
		err = fmt.Errorf("%s does not hold a valid signature of %s", w.SignatureKey(), w.Key)
	}
	return err
}
