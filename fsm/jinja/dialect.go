package jinja

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nikolalohinski/gonja/v2/builtins"
	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/nikolalohinski/gonja/v2/tokens"
)

var settings = func() *config.Config {
	c := config.New()
	c.StrictUndefined, c.KeepTrailingNewline = true, true
	return c
}()

// statements leaves out those that load files or can recurse.
var statements = []string{"if", "elif", "else", "endif", "for", "endfor", "set", "endset", "raw", "endraw"}

var environment = sync.OnceValue(func() *exec.Environment {
	filters := exec.NewFilterSet(map[string]exec.FilterFunction{
		"basename": textFilter(func(p string) any { return p[strings.LastIndex(p, "/")+1:] }),
		"dirname":  textFilter(dirname),
		"normpath": textFilter(func(p string) any { return path.Clean(p) }),
		"bool": textFilter(func(text string) any {
			return slices.Contains([]string{"yes", "on", "1", "true"}, strings.ToLower(text))
		}),
		"regex_replace": regexReplace,
	})
	return &exec.Environment{
		Context: exec.EmptyContext(), Filters: filters.Update(builtins.Filters), Tests: builtins.Tests,
		ControlStructures: builtins.ControlStructures, Methods: builtins.Methods,
	}
})

// survey refuses what would otherwise fail only once an event comes.
func survey(text string) error {
	var before, earlier tokens.Type
	for stream := tokens.LexAll(text, settings); !stream.End(); {
		token := stream.Next()
		name, afterIs := token.Val, before == tokens.Is || (before == tokens.Not && earlier == tokens.Is)
		switch {
		case token.Type != tokens.Name:
		case before == tokens.Pipe:
			if !environment().Filters.Exists(name) || name == "random" {
				return fmt.Errorf("the filter %q is not supported", name)
			}
		case afterIs:
			if !environment().Tests.Exists(name) {
				return fmt.Errorf("the test %q is not supported", name)
			}
		case before == tokens.BlockBegin:
			if !slices.Contains(statements, name) {
				return fmt.Errorf("the statement %q is not supported", name)
			}
		case name == "recursive" && before != tokens.Dot:
			return fmt.Errorf("a %s loop is not supported", name)
		case before != tokens.Dot && stream.Current().Type == tokens.LeftParenthesis && !slices.Contains([]string{"if", "else"}, name):
			return fmt.Errorf("the function %q is not supported", name)
		}
		before, earlier = token.Type, before
	}
	return nil
}

func textFilter(change func(string) any) exec.FilterFunction {
	return func(_ *exec.Evaluator, in *exec.Value, params *exec.VarArgs) *exec.Value {
		if in.IsError() {
			return in
		}
		if err := params.Take(); err != nil {
			return exec.ValueError(err)
		}
		return exec.AsValue(change(in.String()))
	}
}

func dirname(p string) any {
	head := p[:strings.LastIndex(p, "/")+1]
	if trimmed := strings.TrimRight(head, "/"); trimmed != "" {
		return trimmed
	}
	return head
}

// pythonGroup finds \1 and \g<name> in a replacement.
var pythonGroup = regexp.MustCompile(`\\(\d+)|\\g<(\w+)>`)

func regexReplace(_ *exec.Evaluator, in *exec.Value, params *exec.VarArgs) *exec.Value {
	if in.IsError() {
		return in
	}
	var pattern, replacement string
	var ignoreCase, multiline bool
	if err := params.Take(
		exec.PositionalArgument("pattern", nil, exec.StringArgument(&pattern)),
		exec.KeywordArgument("replacement", exec.AsValue(""), exec.StringArgument(&replacement)),
		exec.KeywordArgument("ignorecase", exec.AsValue(false), exec.BoolArgument(&ignoreCase)),
		exec.KeywordArgument("multiline", exec.AsValue(false), exec.BoolArgument(&multiline)),
	); err != nil {
		return exec.ValueError(err)
	}
	if ignoreCase {
		pattern = "(?i)" + pattern
	}
	if multiline {
		pattern = "(?m)" + pattern
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return exec.ValueError(err)
	}
	replacement = pythonGroup.ReplaceAllString(strings.ReplaceAll(replacement, "$", "$$"), "$${$1$2}")
	return exec.AsValue(compiled.ReplaceAllString(in.String(), replacement))
}
