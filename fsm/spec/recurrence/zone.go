package recurrence

import (
	"fmt"
	"sort"
	"time"
	_ "time/tzdata" // a server need not have a zone database
)

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%.100q is not a time zone such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}

func offset(at int64, zone *time.Location) int64 {
	_, seconds := time.Unix(at, 0).In(zone).Zone()
	return int64(seconds)
}

// jump finds when the offset changes between two instants. Time.ZoneBounds would not do: on the last day of a leap
// year it can give an end that has passed.
func jump(from, to int64, zone *time.Location) int64 {
	before := offset(from, zone)
	return from + int64(sort.Search(int(to-from), func(i int) bool { return offset(from+int64(i), zone) != before }))
}

// instant is when the zone's clocks first show a wall time or, if they skip it, when they jump.
func instant(wall int64, zone *time.Location) int64 {
	before, after := offset(wall-secondsInDay, zone), offset(wall+secondsInDay, zone)
	for _, guess := range []int64{before, after} {
		if offset(wall-guess, zone) == guess {
			return wall - guess
		}
	}
	return jump(wall-secondsInDay, wall+secondsInDay, zone)
}

// latestShown is the latest wall time that the clocks have shown by an instant. In an hour that repeats, that is the
// hour's end.
func latestShown(at int64, zone *time.Location) int64 {
	before, now := offset(at-secondsInDay, zone), offset(at, zone)
	if before > now {
		return max(at+now, jump(at-secondsInDay, at, zone)-1+before)
	}
	return at + now
}
