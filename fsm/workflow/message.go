package workflow

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"opsmesh/fsm/conceal"
	"opsmesh/fsm/spec/param"
)

// mention finds {{ name }} and {{ name.field }}, also written from vars.
var mention = regexp.MustCompile(`\{\{\s*(?:vars\.)?([A-Za-z_]\w*)((?:\.[\w-]+)*)\s*\}\}`)

// maxMention bounds the characters of one value in a message. The gate lists it whole among its variables.
const maxMention = 200

// fill puts variables into a gate's message, each as text on one line. A name that has no value stays as written.
func (s scope) fill(message string) string {
	var names []string
	for _, found := range mention.FindAllStringSubmatch(message, -1) {
		names = append(names, found[1])
	}
	vars := s.pick(names...)
	return mention.ReplaceAllStringFunc(message, func(written string) string {
		found := mention.FindStringSubmatch(written)
		value := conceal.Shown(found[1], vars[found[1]])
		for field := range strings.FieldsFuncSeq(found[2], func(r rune) bool { return r == '.' }) {
			var fields param.Vars
			_ = json.Unmarshal(value, &fields) // anything but a map has no fields
			value = fields[field]
		}
		if len(value) == 0 {
			return written
		}
		text := string(value)
		_ = json.Unmarshal(value, &text) // any other value stays JSON
		text = strings.Join(strings.Fields(text), " ")
		if cut := fmt.Sprintf("%.*s", maxMention, text); cut != text {
			return cut + "…"
		}
		return text
	})
}
