package jinja

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	hashing "hash"
	"math"
	"strings"
	"unicode/utf8"
)

var hashes = map[string]func() hashing.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384,
	"sha512": sha512.New,
}

var encodingFilters = map[string]*function{
	"to_json": {params: "/ indent? sort_keys? ensure_ascii?", needsList: true, do: func(c *call, value any) any {
		return c.dumps(value, c.or(0, nil), c.flag(1), c.truth(c.or(2, true)))
	}},
	"to_nice_json": {params: "indent? sort_keys? / ensure_ascii?", needsList: true, do: func(c *call, value any) any {
		return c.dumps(value, c.or(0, integer(4)), c.truth(c.or(1, true)), c.truth(c.or(2, true)))
	}, check: func(c *call, _ any) {
		if c.args[0] == nil {
			panic(failf("to_nice_json needs an indent"))
		}
	}},
	"to_yaml": {params: "/ indent?", needsList: true, do: func(c *call, value any) any {
		return c.toYAML(value, c.count(0, 2), true)
	}},
	"to_nice_yaml": {params: "indent?", needsList: true, do: func(c *call, value any) any {
		return c.toYAML(value, whole(c.or(0, integer(4))), false)
	}},
	"from_yaml":      takes("", fromYAML),
	"urlsplit":       onText("query?", urlSplit),
	"human_readable": takes("isbits? unit?", humanReadable),
	"from_json":      onText("", fromJSON),
	"b64encode": takes("encoding?", func(c *call, value any) any {
		text := c.str(value)
		c.allocate(4 * len(text))
		return base64.StdEncoding.EncodeToString([]byte(text))
	}).checking(only(0, "the encoding", "utf-8")),
	"b64decode": takes("encoding?", fromBase64).checking(only(0, "the encoding", "utf-8")),
	"hash": takes("hashtype?", func(c *call, value any) any {
		return hex.EncodeToString(c.digest(c.text(c.or(0, "sha1")), c.str(value)))
	}).checking(only(0, "the hash", "sha1", "md5", "sha224", "sha256", "sha384", "sha512")),
	"md5": digesting("md5"), "sha1": digesting("sha1"), "checksum": digesting("sha1"),
	"to_uuid":   takes("", toUUID),
	"quote":     takes("", shellQuote),
	"urldecode": onText("", urlDecode),
}

func humanReadable(c *call, value any) any {
	for i, prefix := range "YZEPTGMK" {
		limit := math.Ldexp(1, 80-10*i)
		if unit := c.or(1, nil); (unit == nil && float(value) >= limit) ||
			(unit != nil && c.upper(c.text(unit)) == string(prefix)) {
			return c.interpolate("%.2f %s", c.tuple(float(value)/limit, string(prefix)+pick(c.flag(0), "b", "B")))
		}
	}
	return c.interpolate("%.2f %s", c.tuple(value, pick(c.flag(0), "bits", "Bytes")))
}

func (r *run) digest(name, text string) []byte {
	r.allocate(512 + len(text))
	h := hashes[name]()
	h.Write([]byte(text))
	return h.Sum(nil)
}

func digesting(name string) *function {
	return takes("", func(c *call, value any) any { return hex.EncodeToString(c.digest(name, c.str(value))) })
}

// toUUID gives one of version 5, in Ansible's namespace.
func toUUID(c *call, value any) any {
	const namespace = "\x36\x1e\x6d\x51\xfa\xec\x44\x4a\x90\x79\x34\x13\x86\xda\x8e\x2e"
	id := c.digest("sha1", namespace+c.str(value))
	id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
}

func isAlphanumeric(char rune) bool {
	return ('a' <= char|0x20 && char|0x20 <= 'z') || ('0' <= char && char <= '9')
}

// fromBase64 is as lenient as Python's: it passes over foreign characters, and stops after the padding.
func fromBase64(c *call, value any) any {
	text := c.str(value)
	c.allocate(4 * len(text))
	var digits []byte
	padding := 0
	for _, char := range text {
		if isAlphanumeric(char) || char == '+' || char == '/' {
			digits, padding = append(digits, byte(char)), 0
		} else if char == '=' && len(digits)%4 >= 2 {
			padding++
		}
		if padding > 0 && len(digits)%4+padding == 4 {
			break
		}
	}
	decoded, err := base64.StdEncoding.DecodeString(string(digits) + strings.Repeat("=", padding))
	if err != nil || !utf8.Valid(decoded) {
		panic(failf("b64decode was given what is not Base64, or not of text"))
	}
	return string(decoded)
}

func shellQuote(c *call, value any) any {
	text := c.str(pick[any](value == nil, "", value))
	unsafe := func(char rune) bool { return !isAlphanumeric(char) && !strings.ContainsRune("_@%+=:,./-", char) }
	if text != "" && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	return c.concat("'", c.replace(text, "'", `'"'"'`, -1), "'")
}
