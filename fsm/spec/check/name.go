package check

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// NameRule counts the length itself: as a repeat in the pattern, it would cost every process megabytes at start-up.
type NameRule struct {
	pattern *regexp.Regexp
	longest int
}

// NewNameRule makes a rule of a pattern and a length in characters.
func NewNameRule(pattern string, longest int) NameRule {
	return NameRule{regexp.MustCompile(pattern), longest}
}

// MatchString reports whether a name keeps the rule.
func (r NameRule) MatchString(name string) bool {
	return utf8.RuneCountInString(name) <= r.longest && r.pattern.MatchString(name)
}

var (
	plainName = NewNameRule(`^[\pL\pN_][\pL\pN_.@-]*$`, 128)
	nodeName  = NewNameRule(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`, 128)
)

// Name refuses a name of a resource, token, user or site that would not fit in a tag or a URL.
func Name(what, name string) error {
	if name == "" {
		return fmt.Errorf("%s is missing", what)
	}
	if !plainName.MatchString(name) {
		return fmt.Errorf("%s %q: use up to 128 letters, digits, and . _ @ - after the first", what, name)
	}
	return nil
}

// NodeName refuses a name that a target could not spell.
func NodeName(name string) error {
	if !nodeName.MatchString(name) || name == "and" || name == "or" || name == "not" {
		return fmt.Errorf("node name %q: use up to 128 ASCII letters, digits, and . _ - after the first", name)
	}
	return nil
}

var unfitForName = regexp.MustCompile(`[^\pL\pN_.@-]+`)

// Slug makes a resource's name of a title such as "Restart on failure". A name stays as it is.
func Slug(title string) string {
	if plainName.MatchString(title) {
		return title
	}
	letters := []rune(strings.Trim(unfitForName.ReplaceAllString(norm.NFC.String(title), "-"), "-.@"))
	return string(letters[:min(len(letters), 128)])
}
