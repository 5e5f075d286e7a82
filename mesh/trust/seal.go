package trust

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"opsmesh/fsm/secret"
)

const keyIDSize = 8

// RootKey seals the mesh's secrets. Only servers hold it, and it never enters the log.
type RootKey [32]byte

// NewRootKey draws a root key.
func NewRootKey() RootKey { return RootKey(RandomKey()) }

// RandomKey draws 32 random bytes.
func RandomKey() []byte {
	key := make([]byte, 32)
	rand.Read(key)
	return key
}

func (k RootKey) derive(purpose string, size int) []byte {
	derived, err := hkdf.Expand(sha256.New, k[:], purpose, size)
	if err != nil {
		panic(err) // only for a size that no caller uses
	}
	return derived
}

func (k RootKey) cipher() cipher.AEAD {
	block, _ := aes.NewCipher(k.derive("seal", 32)) // neither call fails on a 32-byte key
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Seal encrypts a value for one purpose. The result starts with the key's id.
func (k RootKey) Seal(purpose string, plain []byte) []byte {
	return k.cipher().Seal(k.derive("id", keyIDSize), nil, plain, []byte(purpose))
}

// Open reverses Seal.
func (k RootKey) Open(purpose string, sealed []byte) ([]byte, error) {
	box, ours := bytes.CutPrefix(sealed, k.derive("id", keyIDSize))
	if !ours {
		return nil, errors.New(purpose + " was sealed under another root key")
	}
	plain, err := k.cipher().Open(nil, nil, box, []byte(purpose))
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", purpose, err)
	}
	return plain, nil
}

const (
	valuePurpose = "a value"
	// GossipKeyPurpose is what the gossip key is sealed for.
	GossipKeyPurpose = "the gossip key"
)

// SealValue gives the JSON string that stands for a JSON value which only tasks may see.
func (k RootKey) SealValue(value json.RawMessage) json.RawMessage {
	return secret.Wrap(k.Seal(valuePurpose, value))
}

// OpenValue gives the value behind a ciphertext, or nil if this key did not seal it.
func (k RootKey) OpenValue(ciphertext []byte) json.RawMessage {
	value, _ := k.Open(valuePurpose, ciphertext) // then it is only text that looks sealed
	return value
}

// OpenText gives the text that SealValue sealed.
func (k RootKey) OpenText(sealed json.RawMessage) (text string) {
	_ = json.Unmarshal(secret.Rewrite(sealed, k.OpenValue), &text) // secrets are text
	return text
}

// Token derives a token from a seed. The same seed gives the same token on every server.
func (k RootKey) Token(pin Pin, seed string) string {
	return formatToken(pin, tokenEncoding.EncodeToString(k.derive("token "+seed, 20)))
}
