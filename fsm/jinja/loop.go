package jinja

// loop is what a for statement tells its body. It reads ahead only if the body asks what is to come.
type loop struct {
	source            cursor
	ahead             []any
	previous, current any
	done              int // counting the current item
}

// reaches reports whether that many more items are to come.
func (l *loop) reaches(r *run, count int) bool {
	for len(l.ahead) < count {
		item, more := l.source()
		if !more {
			return false
		}
		r.allocate(pick(len(l.ahead) > 0, itemSize, 0))
		l.ahead = append(l.ahead, item)
	}
	return true
}

func (l *loop) advance(r *run) bool {
	if !l.reaches(r, 1) {
		return false
	}
	l.previous, l.current, l.ahead, l.done = l.current, l.ahead[0], l.ahead[1:], l.done+1
	return true
}

func (l *loop) length(r *run) int {
	for l.reaches(r, len(l.ahead)+1) {
		r.spend(1)
	}
	return l.done + len(l.ahead)
}

func (l *loop) attribute(r *run, name string) (any, bool) {
	switch name {
	case "index":
		return integer(l.done), true
	case "index0":
		return integer(l.done - 1), true
	case "revindex":
		return integer(l.length(r) - l.done + 1), true
	case "revindex0":
		return integer(l.length(r) - l.done), true
	case "length":
		return integer(l.length(r)), true
	case "depth":
		return integer(1), true
	case "depth0":
		return integer(0), true
	case "first":
		return l.done == 1, true
	case "last":
		return !l.reaches(r, 1), true
	case "previtem":
		return l.previous, l.done > 1
	case "nextitem":
		if l.reaches(r, 1) {
			return l.ahead[0], true
		}
	}
	return nil, false
}
