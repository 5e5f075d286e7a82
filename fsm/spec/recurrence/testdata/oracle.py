"""Reads a rule and a time from each line, and prints dateutil's next five occurrences."""
import datetime, itertools, sys

from dateutil import rrule

# dateutil seeks a time that never comes until the last year that it knows.
datetime.MAXYEAR = 2040
for line in sys.stdin:
    after, *parts = line.split()
    try:
        rules = rrule.rrulestr("\n".join(parts), forceset=True)
        times = rules.xafter(datetime.datetime.fromtimestamp(int(after), datetime.timezone.utc))
        print(*[int(at.timestamp()) for at in itertools.islice(times, 5) if at.year <= 2040])
    except ValueError:  # its steps never meet its hours or minutes
        print()
