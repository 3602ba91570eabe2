"""Is the promise holding, and what should be done now?"""

import time
from collections import Counter, defaultdict
from itertools import islice
from typing import Literal, NamedTuple

from calibrant.calibration.lookup import ALL_TRAFFIC
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.monitoring.readings import Reading, observed_series
from calibrant.promises.kinds import KINDS
from calibrant.store import decisions, labels, watches
from calibrant.store.database import Database
from calibrant.store.decisions import EVERYTHING, Reader
from calibrant.store.watches import Period
from calibrant.wire.served import Note

_RECENT_ANSWERS = 500
_BARS = 60
_MOST_LISTED = 3
_SPANS_IN_MINUTES = (60, 6 * 60, 24 * 60, 7 * 24 * 60)
_TOO_MANY_UNPROMISED = 0.2
_UNPROMISED: tuple[Note, ...] = ("unseen_model", "unseen_question", "unseen_language", "level_not_fitted")


class Verdict(NamedTuple):
    tone: Literal["good", "bad", "warn", "idle"]
    headline: str
    advice: str
    step: Literal["send", "review", "recalibrate", "report"]


class GroupStatus(NamedTuple):
    """`promises` holds (level, observed) by the promise's name; `drift` is the largest score with its signal."""

    name: str
    labels: int
    promises: dict[str, list[tuple[float, float]]]
    ece: float | None
    drift: tuple[float, str] | None
    alarms: list[str]


class Timeline(NamedTuple):
    minutes_a_bar: int
    bars: list[Period]


def verdict(database: Database, calibration: int | None, groups: list[GroupStatus]) -> Verdict:
    if not decisions.count(database, EVERYTHING, 1):
        advice = "Point a client's base URL at this service. Every decision is logged, calibrated or not."
        return Verdict("idle", "No decisions yet", advice, "send")
    if calibration is None:
        count = labels.count_random(database, at_most=ITEMS_FOR_QUESTION)
        if count < ITEMS_FOR_QUESTION:
            advice = f"A first fit needs {ITEMS_FOR_QUESTION} randomly chosen decisions with labels, and has {count}."
            return Verdict("idle", "Collecting: nothing is promised yet", advice, "review")
        return Verdict(
            "idle", "Ready for a first calibration", "There are enough random labels to fit one.", "recalibrate"
        )
    promise_signals = {kind.words.signal for kind in KINDS.values()}
    if broken := [each.name for each in groups if promise_signals & set(each.alarms)]:
        advice = f"Random labels show more misses than promised in {_listed(broken)}. Recalibrate on recent labels."
        return Verdict("bad", "The promise is broken", advice, "recalibrate")
    notes = _recent_notes(database, calibration)
    missed = sum(notes[note] for note in _UNPROMISED)
    if missed > _TOO_MANY_UNPROMISED * notes.total():
        cause = max(_UNPROMISED, key=notes.__getitem__)
        advice = f"The usual note is {cause}. Label the new traffic, then recalibrate."
        return Verdict("warn", f"{missed / notes.total():.0%} of recent answers lack a promise", advice, "review")
    if changed := [each.name for each in groups if set(each.alarms) - {"ece"}]:
        advice = f"Answers in {_listed(changed)} no longer look as they did. Label them to learn if the promise holds."
        return Verdict("warn", "Traffic has changed", advice, "review")
    if skewed := [each.name for each in groups if each.alarms]:
        advice = f"Stated confidence in {_listed(skewed)} misses how often answers prove right. Recalibrate."
        return Verdict("warn", "Probabilities are off", advice, "recalibrate")
    checked = [each for each in groups if any(each.promises.values())]
    if not checked:
        advice = "A group is checked once 20 of its decisions under this calibration have random labels."
        return Verdict("idle", "The promise is not checked yet", advice, "review")
    advice = f"No alarm on {sum(each.labels for each in checked):,} random labels. Keep labelling the review queue."
    return Verdict("good", "The promise is holding", advice, "report")


def by_group(readings: list[Reading]) -> list[GroupStatus]:
    """Groups with alarms first."""
    gathered: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for reading in readings:
        gathered[reading.group][reading.series][reading.detail] = reading.value
    groups = [_status(name, series) for name, series in gathered.items()]
    return sorted(groups, key=lambda group: (not group.alarms, group.name))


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


def _status(group: str, series: dict[str, dict[str, float]]) -> GroupStatus:
    """`series` holds values by their detail, and is empty for a series with no readings."""
    return GroupStatus(
        name=group,
        labels=int(series["observed_labels"].get("", 0)),
        promises={
            name: [(float(level), observed) for level, observed in series[observed_series(kind)].items()]
            for name, kind in KINDS.items()
        },
        ece=series["observed_ece"].get(""),
        drift=max(((score, signal) for signal, score in series["drift_score"].items()), default=None),
        alarms=[signal for signal, firing in series["drift_alarm"].items() if firing],
    )


def _recent_notes(database: Database, calibration: int) -> Counter[Note | None]:
    recent = islice(Reader(database, with_labels=False).scan(EVERYTHING, newest_first=True), _RECENT_ANSWERS)
    answers = (
        served for logged in recent if logged.decision.calibration_id == calibration for served in logged.answers
    )
    return Counter(served.note for served in islice(answers, _RECENT_ANSWERS))


def _listed(names: list[str]) -> str:
    names = ["all traffic" if name == ALL_TRAFFIC else name for name in names]
    listed = ", ".join(names[:_MOST_LISTED])
    return f"{listed} and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else listed
