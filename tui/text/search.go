package text

import (
	"regexp"
	"strings"
)

// Search finds text in any case. The zero Search finds nothing.
type Search struct {
	lower   string
	pattern *regexp.Regexp
}

// NewSearch looks for the words as they are written.
func NewSearch(words string) Search {
	if words == "" {
		return Search{}
	}
	words = strings.ToValidUTF8(words, "")
	return Search{lower: strings.ToLower(words), pattern: regexp.MustCompile("(?i)" + regexp.QuoteMeta(words))}
}

// String gives what is looked for.
func (s Search) String() string { return s.lower }

// In reports whether the text has a match.
func (s Search) In(text string) bool {
	return s.pattern != nil && strings.Contains(strings.ToLower(text), s.lower)
}

// Highlight marks every match in the line.
func (s Search) Highlight(l Line) Line {
	all := l.String()
	if !s.In(all) {
		return l
	}
	var marked Line
	done := 0
	for _, match := range s.pattern.FindAllStringIndex(all, -1) {
		marked = append(append(marked, l.slice(done, match[0])...), span{text: all[match[0]:match[1]], tone: Match})
		done = match[1]
	}
	return append(marked, l.slice(done, len(all))...)
}
