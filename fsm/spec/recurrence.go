package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a server need not have a zone database

	"github.com/robfig/cron/v3"
)

// A wall time is what a clock in the schedule's zone shows, held as if it were UTC. Rules are expanded in wall time,
// and only then placed in the zone, which is what makes daylight saving come out right.
type recurrence struct {
	zone *time.Location
	// next gives rising wall times, each after the one it is given, or the zero time.
	next func(wall time.Time) time.Time
}

// Next is the first occurrence after a time, or the zero time. It depends on the zone database, so only the leader
// calls it, and commits the answer.
func (s *Schedule) Next(after time.Time) (time.Time, error) {
	r, err := s.recurrence()
	if err != nil {
		return time.Time{}, err
	}
	for wall := r.next(wallTime(after, r.zone)); !wall.IsZero(); wall = r.next(wall) {
		if at := instant(wall, r.zone); at.After(after) {
			return at.UTC(), nil
		}
	}
	return time.Time{}, nil
}

func wallTime(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instant is when the zone's clocks first show a wall time or, if they skip it, when they jump.
func instant(wall time.Time, zone *time.Location) time.Time {
	for period := wall.Add(-24 * time.Hour).In(zone); ; {
		_, offset := period.Zone()
		start, end := period.ZoneBounds()
		switch at := wall.Add(-time.Duration(offset) * time.Second); {
		case at.Before(start):
			return start
		case end.IsZero() || at.Before(end):
			return at
		}
		period = end
	}
}

var cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

func (s *Schedule) recurrence() (recurrence, error) {
	zone, err := loadZone(cmp.Or(s.Timezone, "UTC"))
	if err != nil {
		return recurrence{}, err
	}
	if s.RRule != "" {
		return parseRRule(s.RRule, zone, s.Timezone != "")
	}
	fields := strings.Fields(s.Cron)
	if strings.Contains(s.Cron, "TZ=") || len(fields) == 0 {
		return recurrence{}, errors.New("cron takes five fields, or six with seconds first; name the zone under timezone")
	} else if len(fields) >= 5 {
		fields[len(fields)-1] = sundayAsZero(fields[len(fields)-1])
	}
	parsed, err := cronParser.Parse(strings.Join(fields, " "))
	if err != nil {
		return recurrence{}, fmt.Errorf("cron %q: %w", s.Cron, err)
	}
	if _, interval := parsed.(cron.ConstantDelaySchedule); interval {
		zone = time.UTC
	} else if parsed.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return recurrence{}, fmt.Errorf("cron %q names a day that never comes", s.Cron)
	}
	return recurrence{zone: zone, next: parsed.Next}, nil
}

var (
	weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	toSunday = regexp.MustCompile(`^([0-7]|` + strings.Join(weekdays, "|") + `)-(7|sun)(?:/([1-9]))?$`)
)

// sundayAsZero spells out the days of a week that ends on Sunday, as in 7 or fri-sun, which the library does not take.
func sundayAsZero(field string) string {
	var days []string
	for item := range strings.SplitSeq(strings.ToLower(field), ",") {
		if item == "7" {
			item = "0"
		}
		parts := toSunday.FindStringSubmatch(item)
		if parts == nil || (parts[2] == "sun" && (parts[1] == "sun" || parts[1] == "0")) {
			days = append(days, item)
			continue
		}
		first, err := strconv.Atoi(parts[1])
		if err != nil {
			first = slices.Index(weekdays, parts[1])
		}
		step, _ := strconv.Atoi(cmp.Or(parts[3], "1")) // a digit
		for day := first; day <= 7; day += step {
			days = append(days, weekdays[day%7])
		}
	}
	return strings.Join(days, ",")
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%q is not a time zone such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}
