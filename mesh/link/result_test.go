package link

import (
	"encoding/json"
	"strings"
	"testing"

	"opsmesh/fsm/core"
	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/secret"
	"opsmesh/fsm/task"
)

func sealedAs(t *testing.T, artifacts string, inventory bool, named ...string) (string, error) {
	result := task.Result{Secret: named}
	fsmtest.Equal(t, "error", json.Unmarshal([]byte(artifacts), &result.Artifacts), nil)
	sealed := secret.Wrap(make([]byte, 64))
	result, err := sealResult(result, inventory, func(json.RawMessage) json.RawMessage { return sealed })
	return strings.ReplaceAll(string(core.JSON(unmasked(result.Artifacts))), string(sealed), `"S"`), err
}

func TestArtifactsAreSealedByNameAndByKey(t *testing.T) {
	got, _ := sealedAs(t, `{"a": [1], "b": {"db_password": "x", "user": "u"}, "c": 3, "token": "t"}`, false, `"a"`)
	fsmtest.Equal(t, "artifacts", got, `{"a":"S","b":{"db_password":"S","user":"u"},"c":3,"token":"S"}`)
}

func TestAnInventoryKeepsItsShapeWhenSealed(t *testing.T) {
	const printed = `{"_meta":{"hostvars":{"token":{"ansible_password":"V","snmp":"V"}}},` +
		`"secrets":{"hosts":["token"],"vars":{"api_key":"V","port":22,"url":"V"}},"web":["w"]}`
	withURL := strings.Replace(printed, `"url":"V"`, `"url":"https://u:pw@db/x"`, 1)
	got, _ := sealedAs(t, withURL, true, `"_meta""hostvars""token""snmp"`)
	fsmtest.Equal(t, "inventory", got, strings.ReplaceAll(printed, "V", "S"))
}

func TestANodeCannotPassOffASealedValue(t *testing.T) {
	forged := string(secret.Wrap(make([]byte, 64)))
	for _, artifacts := range []string{
		`{"a": [` + forged + `]}`, `{"a": "\u006f` + forged[2:] + `}`, `{` + forged + `: 1}`,
	} {
		_, err := sealedAs(t, artifacts, false)
		fsmtest.Refuses(t, err, "imitates a sealed value")
	}
}
