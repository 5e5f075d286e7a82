package secret

import (
	"bytes"
	"strings"
	"testing"
)

func TestMaskedReplacesOnlyWholeSealedValues(t *testing.T) {
	sealed := string(Wrap(bytes.Repeat([]byte{1}, 40)))
	quotedInside := `"say \` + strings.TrimSuffix(sealed, `"`) + `"`
	for document, want := range map[string]string{
		sealed: `"***"`,
		`{"a":[` + sealed + `,` + sealed + `],"b":1}`: `{"a":["***","***"],"b":1}`,
		quotedInside:            quotedInside,
		`"opsmesh:sealed:word"`: `"opsmesh:sealed:word"`,
	} {
		if got := string(Masked([]byte(document))); got != want || Within([]byte(document)) != (got != document) {
			t.Errorf("%s reads as %s, want %s", document, got, want)
		}
	}
}
