package spec_test

import (
	"strings"
	"testing"
	"time"

	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/spec"
)

// In 2030 Berlin's clocks skip from 02:00 to 03:00 on 31 March, and show 02:00 to 03:00 twice on 27 October.
func TestOccurrences(t *testing.T) {
	const berlin = "DTSTART;TZID=Europe/Berlin:20300101T023000 "
	for _, c := range []struct {
		schedule    spec.Schedule
		after, want string
	}{
		{spec.Schedule{Cron: "30 2 * * *", Timezone: "Europe/Berlin"}, "03-29T12:00", "03-30T01:30 03-31T01:00 04-01T00:30"},
		{spec.Schedule{Cron: "30 2 * * *", Timezone: "Europe/Berlin"}, "10-26T12:00", "10-27T00:30 10-28T01:30"},
		{spec.Schedule{Cron: "*/30 * * * *", Timezone: "Europe/Berlin"}, "03-31T00:00", "03-31T00:30 03-31T01:00 03-31T01:30"},
		{spec.Schedule{Cron: "30 2 * * *", Timezone: "Europe/Berlin"}, "10-27T01:10", "10-28T01:30"},
		{spec.Schedule{RRule: berlin + "RRULE:FREQ=DAILY;INTERVAL=1"}, "03-29T12:00", "03-30T01:30 03-31T01:00 04-01T00:30"},
		{spec.Schedule{RRule: berlin + "RRULE:FREQ=DAILY"}, "10-26T12:00", "10-27T00:30 10-28T01:30"},
		{spec.Schedule{RRule: berlin + "RRULE:FREQ=DAILY;COUNT=6 EXRULE:FREQ=WEEKLY;BYDAY=WE,TH,SA"}, "01-01T00:00", "01-01T01:30 01-04T01:30 01-06T01:30 end"},
		{spec.Schedule{RRule: berlin + "RRULE:FREQ=DAILY;UNTIL=20300102T013000Z"}, "01-01T12:00", "01-02T01:30 end"},
		{spec.Schedule{RRule: "DTSTART:20300101T060000Z\nRRULE:FREQ=MONTHLY;BYDAY=-1FR"}, "01-01T12:00", "01-25T06:00 02-22T06:00"},
		{spec.Schedule{Cron: "0 0 * * 6-7"}, "01-01T00:00", "01-05T00:00 01-06T00:00 01-12T00:00"},
		{spec.Schedule{Cron: "0 0 * * 7"}, "01-01T00:00", "01-06T00:00"},
		{spec.Schedule{Cron: "0 0 * * SAT-SUN"}, "01-01T00:00", "01-05T00:00 01-06T00:00 01-12T00:00"},
		{spec.Schedule{Cron: "0 0 * * 1-7/2"}, "01-01T00:00", "01-02T00:00 01-04T00:00 01-06T00:00 01-07T00:00 01-09T00:00"},
		{spec.Schedule{Cron: "0 0 * * 7-7,0-sun"}, "01-01T00:00", "01-06T00:00 01-13T00:00"},
		{spec.Schedule{RRule: "DTSTART:20300101T000000Z RRULE:FREQ=HOURLY;INTERVAL=5;BYHOUR=1;BYMINUTE=7"}, "01-01T00:00", "01-02T01:07 01-07T01:07"},
	} {
		const layout = "2006-01-02T15:04"
		at, err := time.Parse(layout, "2030-"+c.after)
		var got []string
		for range strings.Fields(c.want) {
			fsmtest.Equal(t, "error", err, nil)
			if at, err = c.schedule.Next(at); at.IsZero() {
				got = append(got, "end")
			} else {
				got = append(got, at.Format(layout)[5:])
			}
		}
		fsmtest.Equal(t, c.schedule.Cron+c.schedule.RRule, strings.Join(got, " "), c.want)
	}
}

func TestBadSchedules(t *testing.T) {
	for fields, want := range map[string]string{
		"rrule: 'DTSTART:20300101T000000Z RRULE:FREQ=HOURLY;INTERVAL=2;BYHOUR=3'":      "never meet",
		"rrule: 'DTSTART:20300101T000000Z RRULE:FREQ=MINUTELY;INTERVAL=15;BYMINUTE=5'": "never meet",
		"cron: '* * *'":                                       "expected 5 to 6 fields",
		"cron: '0 0 30 2 *'":                                  "never comes",
		"cron: '@daily', timezone: Mars/Olympus":              "not a time zone",
		"rrule: 'RRULE:FREQ=DAILY'":                           "needs a start",
		"rrule: 'DTSTART:20300101T000000 RRULE:FREQ=DAILY'":   "names no zone",
		"rrule: 'DTSTART:20300101T000000Z RRULE:FREQ=OFTEN'":  "OFTEN",
		"rrule: 'DTSTART:20300101T000000Z RDATE:20300102T00'": "neither an RRULE nor an EXRULE",
	} {
		_, err := parse("{kind: Schedule, name: s, workflow: w, " + fields + "}")
		fsmtest.Refuses(t, err, want)
	}
}
