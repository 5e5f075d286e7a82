package runner

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"opsmesh/fsm/core"
	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/task"
)

// follow writes the pieces one by one, and returns all that was reported of them.
func follow(t fsmtest.T, dir string, secrets []string, pieces ...string) string {
	var values []json.RawMessage
	for _, text := range secrets {
		values = append(values, core.JSON(text))
	}
	fsmtest.Equal(t, "error", saveMasks(dir, values), nil)
	var shown bytes.Buffer
	out := &output{path: filepath.Join(dir, outputFile), masks: loadMasks(dir), report: func(r task.Report) {
		fsmtest.Equal(t, "offset", r.Output.Offset, int64(shown.Len()))
		shown.Write(r.Output.Data)
	}}
	file, err := os.Create(out.path)
	fsmtest.Equal(t, "error", err, nil)
	defer file.Close()
	for _, piece := range pieces {
		_, err := file.WriteString(piece)
		fsmtest.Equal(t, "error", err, nil)
		out.advance()
	}
	out.finish()
	return shown.String()
}

func TestMaskingDoesNotDependOnHowOutputArrives(t *testing.T) {
	dir := t.TempDir()
	fsmtest.Property(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[ab]{2,5}`), 1, 2).Draw(t, "secrets")
		pieces := rapid.SliceOf(rapid.StringMatching(`[abc]{0,4}`)).Draw(t, "pieces")
		shown := follow(t, dir, secrets, pieces...)
		fsmtest.Equal(t, "output", shown, follow(t, dir, secrets, strings.Join(pieces, "")))
		fsmtest.Equal(t, "shows a secret", strings.Contains(shown, secrets[0]), false)
	})
}

func TestTheCutSplitsNoSecret(t *testing.T) {
	edge := strings.Repeat(".", keptBytes-3)
	shown := follow(t, t.TempDir(), []string{"SECRET"}, edge+"SECRET", strings.Repeat("-", 3*keptBytes), "SECRET"+edge)
	fsmtest.Equal(t, "output", strings.Trim(shown, "."), "***\n[opsmesh: 1572870 bytes cut]\n***")
}

func TestSecretsAreMaskedAsProgramsQuoteThem(t *testing.T) {
	shown := follow(t, t.TempDir(), []string{"pä\"ss", "-----BEGIN KEY-----\nQUJDREVGR0g=\n"}, `pä\"ss p\u00e4\"ss`, " line QUJDREVGR0g=")
	fsmtest.Equal(t, "output", shown, "*** *** line ***")
}
