package fsmtest

import (
	"encoding/json"

	"opsmesh/fsm/secret"
)

// Keys give values the form of sealed ones, which any reader of this file could open.
var Keys secret.Keys = keys{}

type keys struct{}

const padding = 36

func (keys) SealValue(value json.RawMessage) json.RawMessage {
	return secret.Wrap(append(make([]byte, padding), value...))
}

func (keys) OpenValue(ciphertext []byte) json.RawMessage { return ciphertext[padding:] }
