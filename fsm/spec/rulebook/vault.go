package rulebook

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
)

// vaultHeader starts a value that ansible-vault has encrypted.
const vaultHeader = "$ANSIBLE_VAULT;"

const (
	vaultRounds = 10_000
	// vaultSteps is about what trying one password costs, as a budget counts.
	vaultSteps = 100_000
)

var errNotVault = errors.New("this is not a whole value of ansible-vault's AES256 format")

// openVault decrypts a value with the first password that fits. It is a header, and then in hex three lines of hex:
// a salt, an HMAC and the text in AES-CTR, with keys and counter from PBKDF2.
func (l *Loader) openVault(text string, passwords []string) (string, error) {
	fields := strings.Fields(text)
	envelope, err := hex.DecodeString(strings.Join(fields[1:], ""))
	parts := bytes.Split(envelope, []byte("\n"))
	if err != nil || len(parts) != 3 || !strings.Contains(fields[0], ";AES256") {
		return "", errNotVault
	}
	for i := range parts {
		if parts[i], err = hex.DecodeString(string(parts[i])); err != nil {
			return "", errNotVault
		}
	}
	salt, signature, content := parts[0], parts[1], parts[2]
	for _, password := range passwords {
		l.budget.Begin()
		if !l.budget.Spend(vaultSteps) {
			return "", l.budget.Err()
		}
		keys, err := pbkdf2.Key(sha256.New, password, salt, vaultRounds, 2*sha256.Size+aes.BlockSize)
		if err != nil {
			return "", err
		}
		mac := hmac.New(sha256.New, keys[sha256.Size:2*sha256.Size])
		mac.Write(content)
		if !hmac.Equal(mac.Sum(nil), signature) || len(content) == 0 {
			continue
		}
		block, _ := aes.NewCipher(keys[:sha256.Size]) // the key has a size that AES takes
		cipher.NewCTR(block, keys[2*sha256.Size:]).XORKeyStream(content, content)
		padding := min(int(content[len(content)-1]), len(content))
		return strings.TrimRight(string(content[:len(content)-padding]), "\n"), nil
	}
	return "", errors.New("no password that was given opens this vault value: give its own with --vault-password-file")
}
