package workflow

import "container/heap"

// agenda is a heap of ranks. It holds every step for which there is something to do, and maybe others, at which
// looking does nothing. Since the lowest rank always comes first, a replica that has just loaded a run, and lists all
// its steps, goes on exactly as one that has followed it all along.
type agenda []int

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i] < a[j] }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(rank any)     { *a = append(*a, rank.(int)) }

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (g *graph) list(v *vertex) {
	if !v.listed {
		v.listed = true
		heap.Push(&g.agenda, v.rank)
	}
}

func (g *graph) listAll() {
	g.agenda = g.agenda[:0]
	for rank := range g.steps {
		g.agenda, g.steps[rank].listed = append(g.agenda, rank), true
	}
}

// next takes the first step off the agenda.
func (g *graph) next() *vertex {
	v := &g.steps[heap.Pop(&g.agenda).(int)]
	v.listed = false
	return v
}
