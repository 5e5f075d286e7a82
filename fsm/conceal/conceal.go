// Package conceal finds the secrets in an event's data by the names of their keys, and seals them.
package conceal

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/fsm/secret"
)

// maxSealed bounds an event once its values have grown by sealing.
const maxSealed = 4 * event.MaxData

// endings are how the name of a secret key ends, in any case.
var endings = []string{
	"password", "passwords", "passwd", "passphrase", "secret", "secrets", "token", "authorization", "cookie", "credential", "credentials",
	"apikey", "api_key", "api-key", "privatekey", "private_key", "private-key", "secretkey", "secret_key", "secret-key", "access_key", "accesskey",
}

// lastTwo rules out nearly every key at a glance.
var lastTwo = func() (table [32][32]bool) {
	for _, ending := range endings {
		table[ending[len(ending)-2]%32][ending[len(ending)-1]%32] = true
	}
	return table
}()

func isSecret(name []byte) bool {
	if n := len(name); n < 2 || !lastTwo[name[n-2]%32][name[n-1]%32] {
		return false
	}
	return slices.ContainsFunc(endings, func(ending string) bool {
		return len(name) >= len(ending) && bytes.EqualFold(name[len(name)-len(ending):], []byte(ending))
	})
}

// Suspect is false only for data that has no secret key and no sealed value.
// It parses nothing, because every published event passes it.
func Suspect(data []byte) bool {
	for at := 0; ; at++ {
		next := bytes.IndexByte(data[at:], ':')
		if next < 0 {
			return bytes.Contains(data, []byte(`\u00`)) // a name could be spelled with escapes
		}
		at += next
		end := at - 1
		if end > 0 && data[end] == 'd' && bytes.HasSuffix(data[:at+1], []byte(sealedPrefix)) {
			return true
		}
		for end > 0 && data[end] <= ' ' {
			end--
		}
		if end > 0 && data[end] == '"' && isSecret(data[:end]) {
			return true
		}
	}
}

// sealedPrefix starts the text of every sealed value.
var sealedPrefix = strings.Trim(string(secret.Wrap(nil)), `"`)

// Forged reports whether data from outside holds what the mesh would take for a sealed value. Whoever has read one
// in a backup could otherwise have it opened for a job on their own node.
func Forged(data json.RawMessage) bool {
	if !Suspect(data) {
		return false
	}
	for decoder := newDecoder(data); decoder.PeekKind() != 0; {
		if token, err := decoder.ReadToken(); err != nil || (token.Kind() == '"' && strings.HasPrefix(token.String(), sealedPrefix)) {
			return true
		}
	}
	return false
}

func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Admit is Seal for data from outside the mesh.
func Admit(data json.RawMessage, seal Sealer, named ...string) (json.RawMessage, error) {
	if Forged(data) {
		return nil, core.Refuse(core.Invalid, "no text in an event may start with %q", sealedPrefix)
	}
	return Seal(data, seal, named...)
}

// Sealer gives the JSON that stands for a secret value.
type Sealer func(json.RawMessage) json.RawMessage

// Discard is the Sealer of those who have no key.
func Discard(json.RawMessage) json.RawMessage { return core.JSON(secret.Mask) }

// Seal replaces the values under secret keys at any depth, and under the named keys at the top. A map under a named
// key is sealed value by value, so that readers see its names. It returns data itself if that has no secret.
func Seal(data json.RawMessage, seal Sealer, named ...string) (json.RawMessage, error) {
	if len(named) == 0 && !Suspect(data) {
		return data, nil
	}
	var sealed []byte
	copied, inNamedMap := 0, false
	for decoder := newDecoder(data); decoder.PeekKind() != 0; {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		depth := decoder.StackDepth()
		if within, count := decoder.StackIndex(depth); token.Kind() != '"' || within != '{' || count%2 == 0 {
			continue
		}
		name := token.String()
		chosen := inNamedMap
		if depth == 1 {
			listed := slices.Contains(named, name)
			inNamedMap = listed && decoder.PeekKind() == '{'
			chosen = listed && !inNamedMap
		}
		if (!chosen && !isSecret([]byte(name))) || decoder.PeekKind() == 'n' {
			continue
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		if end := int(decoder.InputOffset()); string(secret.Masked(json.RawMessage(value))) != `"`+secret.Mask+`"` {
			sealed, copied = append(append(sealed, data[copied:end-len(value)]...), seal(json.RawMessage(value))...), end
		}
		if len(sealed) > maxSealed {
			return nil, core.Refuse(core.TooLarge, "the event has too many secret values: sealed, they take more than %d MiB", maxSealed>>20)
		}
	}
	if sealed == nil {
		return data, nil
	}
	return append(sealed, data[copied:]...), nil
}

// ForBus gives data as readers are to see it, and, if it holds sealed values, as rules are to.
// A secret that nobody has sealed by now is not stored at all.
func ForBus(data json.RawMessage) (shown, sealed json.RawMessage) {
	if !Suspect(data) {
		return data, nil
	}
	if cleared, err := Seal(data, Discard); err == nil {
		data = cleared
	}
	if secret.Within(data) {
		return secret.Masked(data), data
	}
	return data, nil
}
