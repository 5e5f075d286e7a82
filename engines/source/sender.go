package source

import (
	"cmp"
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"slices"
	"strings"

	"opsmesh/fsm/spec/rulebook"
)

const gitLabHeader = "X-Gitlab-Token"

// checkToken takes the token in any place where a sender can put one.
func checkToken(r *http.Request, config *rulebook.WebhookSource) error {
	if config.TokenHash == nil && !config.LacksToken() {
		return nil
	}
	_, password, _ := r.BasicAuth()
	given := []string{password, r.Header.Get(gitLabHeader), r.URL.Query().Get("token")}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = append(given, token)
	}
	fits := func(token string) bool {
		digest := sha256.Sum256([]byte(token))
		return hmac.Equal(digest[:], config.TokenHash)
	}
	if !slices.ContainsFunc(given, fits) {
		return errors.New("send the source's token as Authorization: Bearer TOKEN, as a Basic password, " +
			"as X-Gitlab-Token, or in the URL as ?token=TOKEN")
	}
	return nil
}

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New,
	"sha384": sha512.New384, "sha512": sha512.New,
	"sha3_256": func() hash.Hash { return sha3.New256() }, "sha3_512": func() hash.Hash { return sha3.New512() },
}

func checkSignature(r *http.Request, body []byte, config *rulebook.WebhookSource) error {
	if config.HMACSecret == nil {
		return nil
	}
	algorithm, header := cmp.Or(config.HMACAlgorithm, "sha256"), cmp.Or(config.HMACHeader, "X-Hub-Signature-256")
	mac := hmac.New(hashes[algorithm], []byte(textOf(config.HMACSecret)))
	mac.Write(body)
	wanted := hex.EncodeToString(mac.Sum(nil))
	if config.HMACFormat == "base64" {
		wanted = base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	if given := strings.TrimPrefix(r.Header.Get(header), algorithm+"="); !hmac.Equal([]byte(given), []byte(wanted)) {
		return fmt.Errorf("%s does not hold the body's %s signature", header, algorithm)
	}
	return nil
}
