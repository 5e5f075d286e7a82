package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"opsmesh/fsm/core"
	"opsmesh/fsm/secret"
)

// minMaskedLine keeps the short lines of a key or a document from blanking out ordinary words.
const minMaskedLine = 8

// masks are the texts that a task must not report.
type masks [][]byte

// saveMasks keeps the forms in which the values are likely to be printed, for whichever process reads the output.
func saveMasks(dir string, values []json.RawMessage) error {
	var texts []string
	for _, value := range values {
		forEachString(value, func(text string, _, _ int) {
			quoted, ascii := core.JSON(text), asciiJSON(text)
			texts = append(texts, strings.TrimSpace(text), string(quoted[1:len(quoted)-1]), ascii)
			for line := range strings.Lines(text) {
				if line = strings.TrimSpace(line); len(line) >= minMaskedLine {
					texts = append(texts, line)
				}
			}
		})
		if jsontext.Value(value).Kind() == '0' {
			texts = append(texts, string(value))
		}
	}
	if texts = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(texts))), func(text string) bool { return text == "" }); len(texts) == 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, maskFile), core.Encode(texts), 0o600)
}

// asciiJSON is text as Python's json module writes it.
func asciiJSON(text string) string {
	var escaped strings.Builder
	quoted := core.JSON(text)
	for _, unit := range utf16.Encode([]rune(string(quoted[1 : len(quoted)-1]))) {
		if unit < utf8.RuneSelf {
			escaped.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// forEachString visits the string values of a JSON document, with where each stands.
func forEachString(document []byte, visit func(text string, from, to int)) {
	decoder := jsontext.NewDecoder(bytes.NewReader(document), jsontext.AllowDuplicateNames(true))
	for kind := decoder.PeekKind(); kind != 0; kind = decoder.PeekKind() {
		if kind != '"' {
			_, _ = decoder.ReadToken() // PeekKind reports a failure
			continue
		}
		raw, _ := decoder.ReadValue()
		if within, count := decoder.StackIndex(decoder.StackDepth()); within != '{' || count%2 == 0 {
			text, _ := jsontext.AppendUnquote(nil, raw)
			visit(string(text), int(decoder.InputOffset())-len(raw), int(decoder.InputOffset()))
		}
	}
}

func loadMasks(dir string) (m masks) {
	stored, _ := os.ReadFile(filepath.Join(dir, maskFile)) // most tasks have none
	texts, _ := core.Decode[[]string](stored)
	for _, text := range texts {
		m = append(m, []byte(text))
	}
	return m
}

func (m masks) longest() (size int64) {
	for _, text := range m {
		size = max(size, int64(len(text)))
	}
	return size
}

// unfinished is the length of the longest end of data that a secret starts with.
func (m masks) unfinished(data []byte) int64 {
	for i := range data {
		if slices.ContainsFunc(m, func(text []byte) bool { return len(text) > len(data)-i && bytes.HasPrefix(text, data[i:]) }) {
			return int64(len(data) - i)
		}
	}
	return 0
}

// apply returns data[from:to], with each run of bytes that belong to a secret replaced by the mask.
func (m masks) apply(data []byte, from, to int) []byte {
	to = min(to, len(data))
	if from = min(from, to); len(m) == 0 {
		return data[from:to]
	}
	hidden := make([]bool, len(data))
	for _, text := range m {
		for at, marked := 0, 0; ; at++ {
			next := bytes.Index(data[at:], text)
			if next < 0 {
				break
			}
			at += next
			for marked = max(marked, at); marked < at+len(text); marked++ {
				hidden[marked] = true
			}
		}
	}
	shown := make([]byte, 0, to-from)
	for i := from; i < to; i++ {
		if !hidden[i] {
			shown = append(shown, data[i])
		} else if i == from || !hidden[i-1] {
			shown = append(shown, secret.Mask...)
		}
	}
	return shown
}

// inJSON masks the strings of a document.
func (m masks) inJSON(document json.RawMessage) json.RawMessage {
	if len(m) == 0 {
		return document
	}
	if slices.ContainsFunc(m, func(text []byte) bool { return bytes.Equal(text, document) }) {
		return core.JSON(secret.Mask)
	}
	var masked []byte
	copied := 0
	forEachString(document, func(text string, from, to int) {
		masked, copied = append(append(masked, document[copied:from]...), core.JSON(string(m.apply([]byte(text), 0, len(text))))...), to
	})
	return append(masked, document[copied:]...)
}
