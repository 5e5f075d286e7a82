package spec

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"opsmesh/fsm/match"
)

// problems collects what is wrong with a resource, each with the path of keys that leads to it.
type problems []problem

type problem struct {
	path []string
	err  error
}

const maxProblems = 20

func (p *problems) add(err error, path ...string) {
	if err != nil && !p.full() {
		*p = append(*p, problem{path: path, err: err})
	}
}

// within collects the problems of one part of a resource, and says which part they are in.
func (p *problems) within(part string, path []string, check func(*problems)) {
	var found problems
	check(&found)
	for _, f := range found {
		p.add(fmt.Errorf("%s: %w", part, f.err), slices.Concat(path, f.path)...)
	}
}

func (p *problems) full() bool { return len(*p) >= maxProblems }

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

// present lists the names that are set, sorted.
func present(set map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(name string) bool { return !set[name] })
}

func isZero[T any](value T) bool { return reflect.ValueOf(value).IsZero() }

func required(key, value string) error {
	if value == "" {
		return fmt.Errorf("%s is missing", key)
	}
	return nil
}

func checkTarget(target string) error {
	if target == "" {
		return nil
	}
	_, err := match.ParseTarget(target)
	return err
}

func checkGlob(pattern string) error {
	_, err := match.ParseGlob(pattern)
	return err
}

var printable = regexp.MustCompile(`^\PC+$`)

// checkTagPart refuses what would not fit at the end of a tag.
func checkTagPart(text string) error {
	if len(text) > 230 || !printable.MatchString(text) {
		return fmt.Errorf("%.240q becomes part of a tag, and must be 1 to 230 bytes of printable text", text)
	}
	return nil
}

func checkAbsolute(name string) error {
	if !path.IsAbs(name) {
		return fmt.Errorf("%q is not an absolute path", name)
	}
	return nil
}

func checkNoPassword(address string) error {
	if u, err := url.Parse(address); err == nil {
		if _, has := u.User.Password(); has {
			return errors.New("a password in a URL would be readable by all: keep it in a secret")
		}
	}
	return nil
}

func checkWebURL(key, address string) error {
	if u, err := url.Parse(address); err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("%s %q is not an http or https URL", key, address)
	}
	return nil
}

const maxRetries = 100

func checkRetries(retries int) error {
	if retries < 0 || retries > maxRetries {
		return fmt.Errorf("retries must be 0 to %d", maxRetries)
	}
	return nil
}
