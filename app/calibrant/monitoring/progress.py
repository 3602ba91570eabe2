"""How the promises have fared over time, as they were served: the share automated, its error, and the coverage."""

import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import counted
from calibrant.monitoring.checks import fate_as_served
from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.promises.promise import Promise
from calibrant.stats.arrays import positions_by
from calibrant.store import tallies, watches
from calibrant.store.database import Database
from calibrant.store.tallies import STEP_SECONDS, Tally
from calibrant.wire.jsontext import dumps, loads

_MOST_STEPS = 60
_FEWEST_STEPS = 8
# In seconds. Each divides the next, so what is summed for one fits any that is wider.
_WIDTHS = (STEP_SECONDS, 15, 60, 300, 1800, 10_800)
_KINDS = (ErrorBound, Coverage)


class Outcome(NamedTuple):
    """The labelled answers that one kind of promise was about, from a `second` on. The last three are weighted sums."""

    second: int
    labels: int = 0
    answers: float = 0
    failed: float = 0
    allowed: float = 0


class Series(NamedTuple):
    """One outcome for each step, and all of them together."""

    steps: list[Outcome]
    whole: Outcome


class Progress(NamedTuple):
    """`tallies` has one for each step of this many `seconds`, and `whole` is their sum."""

    seconds: int
    tallies: list[Tally]
    whole: Tally
    error: Series
    coverage: Series


def outcomes_json(evidence: Evidence) -> str:
    """Older labels are summed more coarsely, as they will be shown."""
    evidence = counted(evidence)
    age = time.time() - evidence.decided_at
    is_shown = age < _WIDTHS[-1] * _MOST_STEPS
    evidence = evidence.only(is_shown)
    widths = np.array(_WIDTHS)
    width = widths[np.searchsorted(widths * _MOST_STEPS, age[is_shown])]
    seconds = (evidence.decided_at // width * width).astype(np.int64)

    def outcomes(kind: type[Promise]) -> Iterable[tuple[float, ...]]:
        level = evidence.promised(kind.name)
        tally = Ask(kind, 0).judge(fate_as_served(evidence))
        about = np.flatnonzero(tally.about & ~np.isnan(level))
        for part in positions_by(seconds[about]):
            at = about[part]
            weight = evidence.weight[at]
            allowed = float(weight @ list(map(kind.failure_rate, level[at].tolist())))
            yield int(seconds[at[0]]), len(at), float(weight.sum()), float(weight @ tally.failed[at]), allowed

    return dumps({kind.name: list(outcomes(kind)) for kind in _KINDS}).decode()


def progress(database: Database) -> Progress:
    """Since the first answer that had a promise, or for the last week."""
    watch = watches.load(database, [watches.OUTCOMES]).get(watches.OUTCOMES)
    stored = loads(watch.readings.encode()) if watch else {}
    errors, misses = ([Outcome(*fields) for fields in stored.get(kind.name, [])] for kind in _KINDS)
    now = int(time.time())
    first = min([tallies.first_second(database) or now, *(each.second for each in (*errors, *misses))])
    width = next((each for each in _WIDTHS if now // each - first // each < _MOST_STEPS), _WIDTHS[-1])
    count = min(max(now // width - first // width + 1, _FEWEST_STEPS), _MOST_STEPS)
    starts = range((now // width - count + 1) * width, now + 1, width)
    by_start = {tally.second: tally for tally in tallies.summed(database, starts[0], width)}
    counts = [by_start.get(start, Tally(start)) for start in starts]
    whole = Tally(starts[0], *map(sum, list(zip(*counts, strict=True))[1:]))
    return Progress(width, counts, whole, _series(errors, starts), _series(misses, starts))


def _series(outcomes: list[Outcome], starts: range) -> Series:
    def summed(start: int, end: int) -> Outcome:
        parts = [outcome[1:] for outcome in outcomes if start <= outcome.second < end]
        return Outcome(start, *map(sum, zip(*parts, strict=True)))

    return Series([summed(start, start + starts.step) for start in starts], summed(starts[0], starts[-1] + starts.step))
