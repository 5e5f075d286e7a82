package recurrence

import (
	"slices"
	"time"

	"github.com/teambition/rrule-go"

	"opsmesh/fsm/budget"
)

// calendarRule is one RRULE or EXRULE, read as dateutil reads it. The library only parses: it can only walk from the
// start through every occurrence, and cannot be stopped.
type calendarRule struct {
	rrule.ROption
	start, until int64
	times        *times // of any day, before INTERVAL and a longer period's BYSETPOS have chosen among them
	scratch      times

	// Every day before counted has been taken from Count.
	counted day
	// chosen holds the times that BYSETPOS has chosen in the period that starts on the day chosenIn.
	chosen   []int64
	chosenIn day
}

func (r *calendarRule) add(b *budget.Budget, d day, to *times) bool {
	for ; r.Count > 0 && r.counted <= d && b.Err() == nil; r.counted++ {
		if r.fill(b, r.counted) {
			if last, found := nth(r.scratch[:], r.Count-1); found {
				r.until, r.Count = min(r.until, r.counted.wall()+last), 0
			} else {
				r.Count -= count(r.scratch[:])
			}
		}
	}
	if !r.fill(b, d) {
		return false
	}
	to.add(&r.scratch)
	return true
}

// fill puts a day's times in scratch, unless it reports that there are none.
func (r *calendarRule) fill(b *budget.Budget, d day) bool {
	if !b.Spend(daySteps) || d < dayOf(r.start) || d > dayOf(r.until) {
		return false
	}
	number, from, to := r.period(d)
	first, _, _ := r.period(dayOf(r.start))
	if (r.Freq <= rrule.DAILY && (number-first)%int64(r.Interval) != 0) || !r.takes(b, d) || !b.Spend(passSteps) {
		return false
	}
	r.scratch = times{}
	switch {
	case r.Freq > rrule.DAILY:
		r.fillSteps(d)
	case r.Freq == rrule.DAILY || r.Bysetpos == nil:
		r.scratch = *r.times
	default:
		for _, wall := range r.choose(b, from, to) {
			if second := wall - d.wall(); dayOf(wall) == d {
				r.scratch[second/60] |= 1 << (second % 60)
			}
		}
	}
	r.scratch.keep(r.start-d.wall(), r.until-d.wall())
	return true
}

// minutes is the length of a period that is no longer than a day.
func (r *calendarRule) minutes() int64 {
	return map[rrule.Frequency]int64{rrule.DAILY: minutesInDay, rrule.HOURLY: 60, rrule.MINUTELY: 1}[r.Freq]
}

// fillSteps takes the hours or minutes that are a whole number of intervals from the start.
func (r *calendarRule) fillSteps(d day) {
	length := r.minutes()
	step, first := length*int64(r.Interval), (r.start-remainder(r.start, 60*length)-d.wall())/60
	if r.Interval == 1 {
		r.scratch = *r.times
		return
	}
	for minute := remainder(first, step); minute < minutesInDay; minute += step {
		copy(r.scratch[minute:minute+length], r.times[minute:])
	}
}

// period gives the number of the year, month, week or day that a day is in, its first day, and the next one's.
func (r *calendarRule) period(d day) (number int64, from, to day) {
	switch r.Freq {
	case rrule.YEARLY:
		year := d.time().Year()
		return int64(year), dayAt(year, 1, 1), dayAt(year+1, 1, 1)
	case rrule.MONTHLY:
		year, month, _ := d.time().Date()
		return int64(12*year + int(month)), dayAt(year, month, 1), dayAt(year, month+1, 1)
	case rrule.WEEKLY:
		from = r.weekOf(d)
		// dateutil counts the positions of the first week from the start's day.
		return int64(from-r.weekOf(0)) / 7, max(from, dayOf(r.start)), from + 7
	}
	return int64(d), d, d + 1
}

func (r *calendarRule) weekOf(d day) day { return d - day((d.weekday()-r.Wkst.Day()+7)%7) }

// choose applies BYSETPOS to a period of several days.
func (r *calendarRule) choose(b *budget.Budget, from, to day) []int64 {
	b.Spend(len(r.Bysetpos))
	if r.chosen != nil && r.chosenIn == from {
		return r.chosen
	}
	var days []day
	for d := from; d < to; d++ {
		if r.takes(b, d) {
			days = append(days, d)
		}
	}
	daily := count(r.times[:])
	r.chosen, r.chosenIn = []int64{}, from
	for _, position := range r.Bysetpos {
		if i := index(position, daily*len(days)); i >= 0 && i < daily*len(days) && b.Spend(passSteps) {
			second, _ := nth(r.times[:], i%daily)
			r.chosen = append(r.chosen, days[i/daily].wall()+second)
		}
	}
	return r.chosen
}

// index turns a position, which counts from 1 or back from -1, into one that counts from 0.
func index(position, length int) int {
	if position < 0 {
		return length + position
	}
	return position - 1
}

// allows reports whether a list of positions is empty, or has the one with that index.
func allows(positions []int, i, length day) bool {
	_, forwards := slices.BinarySearch(positions, int(i+1))
	_, backwards := slices.BinarySearch(positions, int(i-length))
	return len(positions) == 0 || forwards || backwards
}

// takes reports whether a day passes the rule's BY parts.
func (r *calendarRule) takes(b *budget.Budget, d day) bool {
	b.Spend(daySteps + len(r.Byweekday)/8)
	year, month, _ := d.time().Date()
	if !allows(r.Bymonth, day(month-1), 12) {
		return false
	}
	monthStart, yearStart := dayAt(year, month, 1), dayAt(year, time.January, 1)
	inMonth, monthLength := d-monthStart, dayAt(year, month+1, 1)-monthStart
	inYear, yearLength := d-yearStart, dayAt(year+1, time.January, 1)-yearStart
	if !allows(r.Bymonthday, inMonth, monthLength) || !allows(r.Byyearday, inYear, yearLength) || !r.takesWeek(d) {
		return false
	}
	if r.Freq == rrule.YEARLY && r.Bymonth == nil {
		inMonth, monthLength = inYear, yearLength
	}
	return r.Byweekday == nil || slices.ContainsFunc(r.Byweekday, func(w rrule.Weekday) bool {
		counts := w.N() == int(inMonth/7+1) || w.N() == int(-1-(monthLength-1-inMonth)/7)
		return w.Day() == d.weekday() && (w.N() == 0 || r.Freq > rrule.MONTHLY || counts)
	})
}

// takesWeek numbers a week within the year that has four of its days.
func (r *calendarRule) takesWeek(d day) bool {
	if r.Byweekno == nil {
		return true
	}
	year := (r.weekOf(d) + 3).time().Year()
	first, next := r.weekOf(dayAt(year, time.January, 4)), r.weekOf(dayAt(year+1, time.January, 4))
	return allows(r.Byweekno, (d-first)/7, (next-first)/7)
}
