package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"opsmesh/fsm/core"
	"opsmesh/fsm/secret"
)

// Limits on the JSON size of variables: one set of them, and all that reach one step.
const (
	MaxVars     = 256 << 10
	MaxStepVars = 1 << 20
)

// Vars are a user's variables or artifacts, each as JSON.
type Vars map[string]json.RawMessage

var varName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// IsVarName reports whether a shell can name the variable.
func IsVarName(name string) bool { return varName.MatchString(name) }

// Check refuses variables that a script could not receive.
func (v Vars) Check() error {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if !IsVarName(name) {
			return fmt.Errorf("variable %q: a name has only letters, digits and _, and starts with no digit", name)
		}
	}
	if v.Size() > MaxVars {
		return fmt.Errorf("variables take more than %d KiB", MaxVars>>10)
	}
	return nil
}

// MarshalJSON masks the sealed values, so that no view of variables can show one.
func (v Vars) MarshalJSON() ([]byte, error) {
	if v == nil {
		return []byte("{}"), nil
	}
	return secret.Masked(core.JSON(map[string]json.RawMessage(v))), nil
}

// Size is the bytes that the names and values take.
func (v Vars) Size() int {
	size := 0
	for name, value := range v {
		size += len(name) + len(value)
	}
	return size
}

// Merge returns the layers as one set, in which later layers win.
func Merge(layers ...Vars) Vars {
	merged := Vars{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// Duration is written as 90s, 1h30m or 7d, or as a number of seconds.
type Duration time.Duration

const maxDuration = 100 * 365 * 24 * time.Hour

// UnmarshalText reads a duration.
func (d *Duration) UnmarshalText(text []byte) error {
	written, scale := string(text), time.Duration(1)
	if days, ok := strings.CutSuffix(written, "d"); ok {
		written, scale = days+"h", 24
	} else if _, err := strconv.ParseFloat(written, 64); err == nil {
		written += "s"
	}
	value, err := time.ParseDuration(written)
	if err != nil || value < 0 || value > maxDuration/scale {
		return fmt.Errorf("%q is not a duration such as 90s, 1h30m or 7d", text)
	}
	*d = Duration(value * scale)
	return nil
}

// MarshalText writes a duration.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func (d Duration) String() string {
	if day := Duration(24 * time.Hour); d > 0 && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return zeroUnits.Replace(time.Duration(d).String())
}

// Set makes a Duration a command-line flag.
func (d *Duration) Set(text string) error { return d.UnmarshalText([]byte(text)) }

// Type names the flag's type.
func (*Duration) Type() string { return "duration" }

// nameRule counts the length itself: as a repeat in the pattern, it would cost every process megabytes at start-up.
type nameRule struct {
	pattern *regexp.Regexp
	longest int
}

func (r nameRule) MatchString(name string) bool {
	return utf8.RuneCountInString(name) <= r.longest && r.pattern.MatchString(name)
}

var (
	plainName = nameRule{regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@-]*$`), 128}
	nodeName  = nameRule{regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`), 128}
)

// CheckName refuses a name of a resource, token, user or site that would not fit in a tag or a URL.
func CheckName(what, name string) error {
	if name == "" {
		return fmt.Errorf("%s is missing", what)
	}
	if !plainName.MatchString(name) {
		return fmt.Errorf("%s %q: use up to 128 letters, digits, and . _ @ - after the first", what, name)
	}
	return nil
}

// CheckNodeName refuses a name that a target could not spell.
func CheckNodeName(name string) error {
	if !nodeName.MatchString(name) || name == "and" || name == "or" || name == "not" {
		return fmt.Errorf("node name %q: use up to 128 ASCII letters, digits, and . _ - after the first", name)
	}
	return nil
}

// Unknown makes the error for a word that is not among the choices, and names the nearest.
func Unknown[S ~string](what string, word S, choices []S) error {
	if len(choices) == 0 || len(word) > 256 {
		return fmt.Errorf("unknown %s %.256q", what, word)
	}
	distance := func(choice S) int {
		return levenshtein.ComputeDistance(strings.ToLower(string(word)), strings.ToLower(string(choice)))
	}
	nearest := slices.MinFunc(slices.Sorted(slices.Values(choices)), func(a, b S) int { return distance(a) - distance(b) })
	return fmt.Errorf("unknown %s %q; did you mean %q?", what, word, nearest)
}

// OneOf refuses a word that is neither empty nor among the choices.
func OneOf[S ~string](what string, word S, choices ...S) error {
	if word == "" || slices.Contains(choices, word) {
		return nil
	}
	return fmt.Errorf("%s is %q, but must be one of %q", what, word, choices)
}
