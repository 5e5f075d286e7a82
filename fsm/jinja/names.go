package jinja

import "github.com/nikolalohinski/gonja/v2/tokens"

// Names lists the names that the template may read from its scope, directly or as in vars.name.
func (t *Template) Names() (names []string) {
	var visit func(any) (any, error)
	visit = func(value any) (any, error) {
		if text, ok := value.(string); ok && IsTemplate(text) {
			names = append(names, namesIn(text)...)
		}
		return mapValues(value, visit)
	}
	_, _ = visit(t.source) // it never fails
	return names
}

func namesIn(text string) []string {
	var names, words []string
	var before, earlier tokens.Token
	indirect := false // vars is passed around or indexed, so that any word could name one of them
	for stream := tokens.LexAll(text, settings); !stream.End(); {
		token := *stream.Next()
		if token.Type == tokens.Name || token.Type == tokens.String {
			words = append(words, token.Val)
		}
		switch {
		case token.Type != tokens.Name:
		case before.Type != tokens.Dot:
			names = append(names, token.Val)
			indirect = indirect || (token.Val == "vars" && stream.Current().Type != tokens.Dot)
		case earlier.Val == "vars":
			names = append(names, token.Val)
			indirect = indirect || stream.Current().Type == tokens.LeftParenthesis
		}
		before, earlier = token, before
	}
	if indirect {
		return words
	}
	return names
}
