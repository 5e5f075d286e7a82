// Package labels writes and reads a node's labels as people type them, in the console and on the command line.
package labels

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"opsmesh/fsm/roster"
)

// Pairs gives each label as key=value, in order.
func Pairs(labels roster.Labels) []string {
	pairs := slices.Sorted(maps.Keys(labels))
	for i, key := range pairs {
		pairs[i] = key + "=" + labels[key]
	}
	return pairs
}

// ParseChange reads words that set a label as key=value, or remove one as key-.
func ParseChange(words []string) (roster.Relabel, error) {
	change := roster.Relabel{Set: roster.Labels{}}
	for _, word := range words {
		if key, value, sets := strings.Cut(word, "="); sets {
			change.Set[key] = value
		} else if key, removes := strings.CutSuffix(word, "-"); removes {
			change.Remove = append(change.Remove, key)
		} else {
			return change, fmt.Errorf("write %[1]s=VALUE to set the label, or %[1]s- to remove it", word)
		}
	}
	return change, nil
}

// Proven lists what a join token or an admin has said of a node: its name, and the keys of labels.
func Proven(n roster.Node) []string {
	proven := slices.Sorted(maps.Keys(n.Assigned))
	if n.NameFixed {
		proven = slices.Insert(proven, 0, "name")
	}
	if len(proven) == 0 {
		return []string{"nothing"}
	}
	return proven
}
