package workflow

import (
	"maps"
	"slices"
)

// smallUnion is the size up to which a union is copied rather than linked.
const smallUnion = 64

// union is a map made of others. Each step of a graph has one that covers all steps before or behind it, so a large
// one links to its parts, and only a small one copies them. It never changes, and nil is empty.
type union[V ranked] struct {
	own   map[string]V
	parts []*union[V]
}

// ranked values decide which of two with one name stays: the higher.
type ranked interface{ priority() int }

func unite[V ranked](own map[string]V, parts ...*union[V]) *union[V] {
	parts = distinct(parts)
	if len(own) == 0 && len(parts) <= 1 {
		return append(parts, nil)[0]
	}
	linked := &union[V]{own: own, parts: parts}
	large := func(part *union[V]) bool { return part.parts != nil || len(part.own) > smallUnion }
	if len(parts) == 0 || slices.ContainsFunc(parts, large) {
		return linked
	}
	if flat := linked.flatten(); len(flat) <= smallUnion {
		return &union[V]{own: flat}
	}
	return linked
}

func distinct[T any](pointers []*T) (kept []*T) {
	seen := map[*T]bool{nil: true}
	for _, p := range pointers {
		if !seen[p] {
			seen[p], kept = true, append(kept, p)
		}
	}
	return kept
}

// flatten gives the union as one map, which the caller must not change.
func (u *union[V]) flatten() map[string]V {
	if u == nil {
		return nil
	} else if u.parts == nil {
		return u.own
	}
	flat, seen := map[string]V{}, map[*union[V]]bool{}
	maps.Copy(flat, u.own)
	for queue := slices.Clone(u.parts); len(queue) > 0; queue = queue[1:] {
		part := queue[0]
		if seen[part] {
			continue
		}
		seen[part], queue = true, append(queue, part.parts...)
		for name, value := range part.own {
			if held, taken := flat[name]; !taken || value.priority() > held.priority() {
				flat[name] = value
			}
		}
	}
	return flat
}
