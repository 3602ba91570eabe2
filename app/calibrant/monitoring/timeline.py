"""Traffic and drift over time, as the dashboard draws them."""

import time
from typing import NamedTuple

from calibrant.store import watches
from calibrant.store.database import Database
from calibrant.store.watches import Period

_BARS = 60
_SPANS_IN_MINUTES = (60, 6 * 60, 24 * 60, 7 * 24 * 60)


class Timeline(NamedTuple):
    minutes_a_bar: int
    bars: list[Period]


def timeline(database: Database) -> Timeline:
    """The shortest of a few spans that holds the last week's traffic."""
    now = int(time.time() // 60)
    periods = [each for each in watches.history(database, now - _SPANS_IN_MINUTES[-1] + 1) if each.minute <= now]
    span = next(each for each in _SPANS_IN_MINUTES if not periods or periods[0].minute > now - each)
    first_minute = now - span + 1
    minutes_a_bar = span // _BARS
    bars = [Period(first_minute + minutes_a_bar * at, 0, None, 0) for at in range(_BARS)]
    for period in periods:
        at = (period.minute - first_minute) // minutes_a_bar
        bar = bars[at]
        drift = max((value for value in (bar.drift, period.drift) if value is not None), default=None)
        bars[at] = Period(bar.minute, bar.decisions + period.decisions, drift, max(bar.alarm, period.alarm))
    return Timeline(minutes_a_bar, bars)
