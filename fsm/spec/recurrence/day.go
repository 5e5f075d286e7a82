package recurrence

import (
	"math/bits"
	"time"
)

const (
	minutesInDay = 24 * 60
	secondsInDay = 60 * minutesInDay
)

// What it costs to ask whether a day is a rule's, and to go through a day's times.
const (
	daySteps  = 4
	passSteps = 60
)

// day counts from 1 January 1970.
type day int64

func dayOf(wall int64) day { return day((wall - remainder(wall, secondsInDay)) / secondsInDay) }

func dayAt(year int, month time.Month, date int) day {
	return dayOf(time.Date(year, month, date, 0, 0, 0, 0, time.UTC).Unix())
}

func (d day) wall() int64     { return int64(d) * secondsInDay }
func (d day) time() time.Time { return time.Unix(d.wall(), 0).UTC() }

// weekday counts from Monday.
func (d day) weekday() int { return int(remainder(int64(d)+3, 7)) }

// remainder is never negative.
func remainder(a, b int64) int64 {
	a %= b
	if a < 0 {
		return a + b
	}
	return a
}

// times holds a bit for each second of each minute of a day.
type times [minutesInDay]uint64

const wholeMinute = 1<<60 - 1

// everyOf gives the times whose hour, minute and second all have their bit.
func everyOf(hours, minutes, seconds uint64) *times {
	t := &times{}
	for minute := range t {
		if has(hours, minute/60) && has(minutes, minute%60) {
			t[minute] = seconds & wholeMinute
		}
	}
	return t
}

func has(set uint64, member int) bool { return set&(1<<member) != 0 }

func (t *times) add(other *times) {
	for minute, seconds := range other {
		t[minute] |= seconds
	}
}

// keep clears all but the times between two seconds, both included.
func (t *times) keep(from, to int64) {
	if from <= 0 && to >= secondsInDay {
		return
	}
	for minute := range t {
		start := int64(minute) * 60
		t[minute] &= (wholeMinute << max(0, from-start)) & (wholeMinute >> max(0, start+59-to))
	}
}

func (t *times) first() (int64, bool) { return nth(t[:], 0) }

func (t *times) last() (int64, bool) { return nth(t[:], count(t[:])-1) }

func count(minutes []uint64) (total int) {
	for _, seconds := range minutes {
		total += bits.OnesCount64(seconds)
	}
	return total
}

// nth gives the second of the time that has so many before it.
func nth(minutes []uint64, before int) (int64, bool) {
	for minute, seconds := range minutes {
		if here := bits.OnesCount64(seconds); before >= here {
			before -= here
		} else if before >= 0 {
			for range before {
				seconds &= seconds - 1
			}
			return int64(minute*60 + bits.TrailingZeros64(seconds)), true
		}
	}
	return 0, false
}
