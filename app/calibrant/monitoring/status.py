"""Is the promise holding, and what should be done now?"""

import time
from collections import Counter
from itertools import islice
from typing import Literal, NamedTuple

from calibrant.calibration.lookup import ALL_TRAFFIC
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.monitoring.readings import Reading
from calibrant.store import decisions, labels, watches
from calibrant.store.database import Database
from calibrant.store.decisions import EVERYTHING, Reader
from calibrant.store.watches import Period
from calibrant.wire.served import Note

_RECENT_ANSWERS = 500
_BARS = 60
_SPANS_IN_MINUTES = (60, 6 * 60, 24 * 60, 7 * 24 * 60)
_TOO_MANY_UNPROMISED = 0.2
_UNPROMISED: tuple[Note, ...] = ("unseen_model", "unseen_question", "unseen_language", "level_not_fitted")


class Verdict(NamedTuple):
    tone: Literal["good", "bad", "warn", "idle"]
    headline: str
    advice: str
    step: Literal["send", "review", "recalibrate", "report"]


class GroupStatus(NamedTuple):
    """`coverage` and `automated_error` hold (level, observed); `drift` is the largest score with its signal."""

    name: str
    labels: int
    coverage: list[tuple[float, float]]
    automated_error: list[tuple[float, float]]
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
        if (count := labels.count_random(database, 10 * ITEMS_FOR_QUESTION)) < ITEMS_FOR_QUESTION:
            advice = f"A first fit needs {ITEMS_FOR_QUESTION} randomly chosen decisions with labels, and has {count}."
            return Verdict("idle", "Collecting: nothing is promised yet", advice, "review")
        return Verdict(
            "idle", "Ready for a first calibration", "There are enough random labels to fit one.", "recalibrate"
        )
    if broken := [each.name for each in groups if {"coverage", "automated_error"} & set(each.alarms)]:
        advice = f"Random labels show more misses than promised in {_listed(broken)}. Recalibrate on recent labels."
        return Verdict("bad", "The promise is broken", advice, "recalibrate")
    recent = islice(Reader(database, with_labels=False).scan(EVERYTHING, newest_first=True), _RECENT_ANSWERS)
    served = (each for logged in recent if logged.decision.calibration_id == calibration for each, _ in logged.answers)
    notes = Counter(each.note for each in islice(served, _RECENT_ANSWERS))
    if (missed := sum(notes[note] for note in _UNPROMISED)) > _TOO_MANY_UNPROMISED * notes.total():
        cause = max(_UNPROMISED, key=notes.__getitem__)
        advice = f"The usual note is {cause}. Label the new traffic, then recalibrate."
        return Verdict("warn", f"{missed / notes.total():.0%} of recent answers lack a promise", advice, "review")
    if changed := [each.name for each in groups if set(each.alarms) - {"ece"}]:
        advice = f"Answers in {_listed(changed)} no longer look as they did. Label them to learn if the promise holds."
        return Verdict("warn", "Traffic has changed", advice, "review")
    if skewed := [each.name for each in groups if each.alarms]:
        advice = f"Stated confidence in {_listed(skewed)} misses how often answers prove right. Recalibrate."
        return Verdict("warn", "Probabilities are off", advice, "recalibrate")
    if not (checked := [each for each in groups if each.coverage or each.automated_error]):
        advice = "A group is checked once 20 of its decisions under this calibration have random labels."
        return Verdict("idle", "The promise is not checked yet", advice, "review")
    advice = f"No alarm on {sum(each.labels for each in checked):,} random labels. Keep labelling the review queue."
    return Verdict("good", "The promise is holding", advice, "report")


def by_group(readings: list[Reading]) -> list[GroupStatus]:
    """Groups with alarms first."""
    gathered: dict[str, dict[str, list[tuple[str, float]]]] = {}
    for series, group, detail, value in readings:
        gathered.setdefault(group, {}).setdefault(series, []).append((detail, value))
    found = [
        GroupStatus(
            name,
            int(dict(each.get("observed_labels", ())).get("", 0)),
            [(float(level), value) for level, value in each.get("observed_coverage", ())],
            [(float(level), value) for level, value in each.get("observed_automated_error", ())],
            dict(each.get("observed_ece", ())).get(""),
            max(((value, signal) for signal, value in each.get("drift_score", ())), default=None),
            [signal for signal, value in each.get("drift_alarm", ()) if value],
        )
        for name, each in gathered.items()
    ]
    return sorted(found, key=lambda each: (not each.alarms, each.name))


def timeline(database: Database) -> Timeline:
    """The shortest of a few spans that holds the last week's traffic."""
    now = int(time.time() // 60)
    periods = [each for each in watches.history(database, now - _SPANS_IN_MINUTES[-1] + 1) if each.minute <= now]
    span = next(each for each in _SPANS_IN_MINUTES if not periods or periods[0].minute > now - each)
    first, step = now - span + 1, span // _BARS
    bars = [Period(first + step * at, 0, None, 0) for at in range(_BARS)]
    for each in periods:
        bar = bars[at := (each.minute - first) // step]
        drift = max((value for value in (bar.drift, each.drift) if value is not None), default=None)
        bars[at] = Period(bar.minute, bar.decisions + each.decisions, drift, max(bar.alarm, each.alarm))
    return Timeline(step, bars)


def _listed(names: list[str]) -> str:
    names = ["all traffic" if name == ALL_TRAFFIC else name for name in names]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
