package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"
)

const wallLayout = "20060102T150405"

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
	if !meetsItsTimes(options) {
		return nil, errors.New("steps of that INTERVAL from DTSTART never meet BYHOUR and BYMINUTE")
	}
	return rrule.NewRRule(*options)
}

// meetsItsTimes is false for a rule whose first time of day the library would seek for ever.
func meetsItsTimes(rule *rrule.ROption) bool {
	const minutesInDay = 24 * 60
	step, minutes := max(1, rule.Interval)%minutesInDay, rule.Byminute
	if rule.Freq == rrule.HOURLY {
		step, minutes = step*60, nil // BYMINUTE then adds times, and rules none out
	} else if rule.Freq != rrule.MINUTELY {
		return true
	}
	allows := func(list []int, value int) bool { return len(list) == 0 || slices.Contains(list, value) }
	for i := range minutesInDay {
		if at := rule.Dtstart.Add(time.Duration(i*step%minutesInDay) * time.Minute); allows(rule.Byhour, at.Hour()) && allows(minutes, at.Minute()) {
			return true
		}
	}
	return false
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
