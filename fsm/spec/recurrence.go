package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a server need not have a zone database

	"github.com/robfig/cron/v3"
	"github.com/teambition/rrule-go"
)

// A wall time is what a clock in the schedule's zone shows, held as if it were UTC. Rules are expanded in wall time,
// and only then placed in the zone, which is what makes daylight saving come out right.
type recurrence struct {
	zone *time.Location
	// next gives rising wall times, each after the one it is given, or the zero time.
	next func(wall time.Time) time.Time
}

const wallLayout = "20060102T150405"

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

// sunday7 finds the 7 that crontab, but not the library, takes for Sunday.
var sunday7 = strings.NewReplacer("-7", "-6,0", "7", "0")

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
		fields[len(fields)-1] = sunday7.Replace(fields[len(fields)-1])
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

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%q is not a time zone such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}

var (
	dtstart  = regexp.MustCompile(`^DTSTART(?:;TZID=([^:]+))?:(\d{8}T\d{6})(Z?)$`)
	utcUntil = regexp.MustCompile(`UNTIL=\d{8}T\d{6}Z`)
)

func parseRRule(text string, zone *time.Location, zoneGiven bool) (recurrence, error) {
	lines := strings.Fields(text)
	i := slices.IndexFunc(lines, dtstart.MatchString)
	if i < 0 {
		return recurrence{}, errors.New("rrule needs a start, as in DTSTART;TZID=Europe/Berlin:20300101T020000 RRULE:FREQ=DAILY")
	}
	parts := dtstart.FindStringSubmatch(lines[i])
	start, err := time.Parse(wallLayout, parts[2])
	switch {
	case err != nil:
	case parts[1] != "" && zoneGiven && parts[1] != zone.String():
		err = fmt.Errorf("DTSTART is in %s, but timezone is %s", parts[1], zone)
	case parts[1] != "":
		zone, err = loadZone(parts[1])
	case parts[3] == "Z":
		start = wallTime(start, zone)
	case !zoneGiven:
		err = errors.New("DTSTART names no zone: add TZID or Z, or give timezone")
	}
	if err != nil {
		return recurrence{}, err
	}
	rules := map[string][]*walker{}
	for _, line := range slices.Delete(lines, i, i+1) {
		kind, body, _ := strings.Cut(line, ":")
		if kind != "RRULE" && kind != "EXRULE" {
			return recurrence{}, fmt.Errorf("%q is neither an RRULE nor an EXRULE", line)
		}
		rule, err := parseRule(body, start, zone)
		if err != nil {
			return recurrence{}, fmt.Errorf("%s: %w", line, err)
		}
		rules[kind] = append(rules[kind], &walker{next: rule.Iterator()})
	}
	if len(rules["RRULE"]) == 0 {
		return recurrence{}, errors.New("rrule needs at least one RRULE")
	}
	return recurrence{zone: zone, next: func(wall time.Time) time.Time { return nextIncluded(wall, rules["RRULE"], rules["EXRULE"]) }}, nil
}

func parseRule(body string, start time.Time, zone *time.Location) (*rrule.RRule, error) {
	options, err := rrule.StrToROptionInLocation(body, time.UTC)
	if err != nil {
		return nil, err
	}
	if options.Freq == rrule.SECONDLY {
		return nil, errors.New("SECONDLY is not taken: use cron with six fields")
	}
	if options.Dtstart = start; utcUntil.MatchString(body) {
		options.Until = wallTime(options.Until, zone)
	}
	return rrule.NewRRule(*options)
}

// walker goes through a rule's times once.
type walker struct {
	next  rrule.Next
	at    time.Time
	ended bool
}

func (w *walker) after(wall time.Time) (time.Time, bool) {
	for !w.ended && !w.at.After(wall) {
		at, more := w.next()
		w.at, w.ended = at, !more
	}
	return w.at, !w.ended
}

// maxExcluded ends the search when the EXRULEs leave nothing.
const maxExcluded = 1_000_000

func nextIncluded(wall time.Time, rules, exceptions []*walker) time.Time {
	for range maxExcluded {
		var earliest time.Time
		for _, rule := range rules {
			if at, more := rule.after(wall); more && (earliest.IsZero() || at.Before(earliest)) {
				earliest = at
			}
		}
		if earliest.IsZero() || !slices.ContainsFunc(exceptions, func(exception *walker) bool {
			at, more := exception.after(earliest.Add(-1))
			return more && at.Equal(earliest)
		}) {
			return earliest
		}
		wall = earliest
	}
	return time.Time{}
}
