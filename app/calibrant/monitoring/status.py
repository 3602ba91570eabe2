"""Is the promise holding, and what should be done now?"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from calibrant.calibration.lookup import ALL_TRAFFIC, Calibrator
from calibrant.calibration.rewording import rewordings
from calibrant.calibration.suspensions import Suspension
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.monitoring.checks import Rate, Verdict
from calibrant.monitoring.readings import THIN_AUDIT, Reading, bound_series, observed_series
from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise
from calibrant.reports.promises import thin_audit_warning
from calibrant.store import decisions
from calibrant.store.database import Database
from calibrant.store.decisions import EVERYTHING, Reader
from calibrant.wire.served import Note, Served

_RECENT_ANSWERS = 500
_MOST_LISTED = 3
_TOO_MANY_UNPROMISED = 0.2
_UNPROMISED: tuple[Note, ...] = ("unseen_model", "unseen_question", "unseen_language", "needs_text", "level_not_fitted")

# One group's readings. It gives an empty list for a series that has none.
_BySeries: TypeAlias = dict[str, list[Reading]]


class Headline(NamedTuple):
    tone: Literal["good", "bad", "warn", "idle"]
    text: str
    advice: str
    step: Literal["send", "review", "recalibrate", "report"]


class Observed(NamedTuple):
    """What a promise at `level` has `reached`, with its 95% interval. `option` is blank for most kinds."""

    level: float
    reached: float
    interval: tuple[float, float]
    verdict: Verdict
    option: str


class GroupStatus(NamedTuple):
    """`promises` are by their name. `drift` is the largest score with its signal.

    `is_unmeasured` says that it makes a promise on which too few labels count. `unchecked` are the options whose recall
    the audit is too thin for.
    """

    name: str
    labels: int
    promises: dict[str, list[Observed]]
    suspensions: list[Suspension]
    ece: float | None
    drift: tuple[float, str] | None
    alarms: list[str]
    raised_audit_rate: float | None
    is_unmeasured: bool
    unchecked: list[str]

    @property
    def verdict(self) -> Verdict | None:
        """The worst of its promises'; None if none has been measured."""
        verdicts = {observed.verdict for of_kind in self.promises.values() for observed in of_kind}
        if "failing" in verdicts or any(each.origin == "evidence" for each in self.suspensions):
            return "failing"
        if "undecided" in verdicts or (verdicts and (self.is_unmeasured or self.unchecked)):
            return "undecided"
        return "holding" if verdicts else None


def recent_answers(database: Database, calibration: int | None) -> list[Served]:
    """The latest, if this calibration served them."""
    recent = islice(Reader(database, with_labels=False).scan(EVERYTHING, newest_first=True), _RECENT_ANSWERS)
    own = (logged for logged in recent if logged.decision.calibration_id == calibration)
    return list(islice((served for logged in own for served in logged.answers), _RECENT_ANSWERS))


def warnings(calibrator: Calibrator, groups: list[GroupStatus], recent: list[Served]) -> list[str]:
    unseen = [(each.name, each.answer.question) for each in recent if each.answer and each.note == "unseen_question"]
    thin = [thin_audit_warning(group.name, option) for group in groups for option in group.unchecked]
    return [*(f"{sentence}." for sentence in rewordings(calibrator, unseen)), *thin[:_MOST_LISTED]]


def headline(
    database: Database, calibration: int | None, groups: list[GroupStatus], counted: int, recent: list[Served]
) -> Headline:
    """`counted` is how many recent labels count."""
    if not decisions.count(database, EVERYTHING, 1):
        advice = "Point a client's base URL at this service. Every decision is logged, calibrated or not."
        return Headline("idle", "No decisions yet", advice, "send")
    if calibration is None and counted < ITEMS_FOR_QUESTION:
        advice = f"A first fit needs {ITEMS_FOR_QUESTION} labels that count, and has {counted}."
        return Headline("idle", "Collecting: nothing is promised yet", advice, "review")
    if calibration is None:
        return Headline("idle", "Ready for a first calibration", "Enough labels count to fit one.", "recalibrate")
    return _on_failure(groups) or _on_traffic(recent, groups) or _on_promises(groups)


def by_group(readings: list[Reading], calibrator: Calibrator, suspensions: list[Suspension]) -> list[GroupStatus]:
    """Groups in trouble first."""
    gathered: dict[str, _BySeries] = defaultdict(lambda: defaultdict(list))
    for reading in readings:
        gathered[reading.group][reading.series].append(reading)
    stopped = {
        name: [each for each in suspensions if each.applies_to(calibrator.groups[name])]
        for name in calibrator.suspended
    }
    groups = [_status(name, gathered[name], stopped.get(name, [])) for name in {*gathered, *stopped}]
    return sorted(groups, key=lambda group: (not group.suspensions, not group.alarms, group.name))


def _on_failure(groups: list[GroupStatus]) -> Headline | None:
    if stopped := [each.name for each in groups if any(one.origin == "evidence" for one in each.suspensions)]:
        advice = (
            f"Labels show more failures than promised in {_listed(stopped)}. Nothing there is automated, and sets are "
            "wider, until a recalibration or later labels earn the promise again."
        )
        return Headline("bad", "The promise is broken, and suspended", advice, "recalibrate")
    if failing := [each.name for each in groups if each.verdict == "failing"]:
        advice = f"Labels show more failures than promised in {_listed(failing)}. It is suspended if more confirm it."
        return Headline("bad", "The promise is failing", advice, "recalibrate")
    if by_hand := [each.name for each in groups if each.suspensions]:
        advice = f"An operator stopped it in {_listed(by_hand)}. It stays off until that is lifted below."
        return Headline("warn", "Automation is suspended by hand", advice, "report")
    return None


def _on_traffic(recent: list[Served], groups: list[GroupStatus]) -> Headline | None:
    notes = Counter(served.note for served in recent)
    missed = sum(notes[note] for note in _UNPROMISED)
    if missed > _TOO_MANY_UNPROMISED * notes.total():
        cause = max(_UNPROMISED, key=notes.__getitem__)
        advice = f"The usual note is {cause}. Label the new traffic, then recalibrate."
        return Headline("warn", f"{missed / notes.total():.0%} of recent answers lack a promise", advice, "review")
    if changed := [each.name for each in groups if set(each.alarms) - {"ece"}]:
        advice = (
            f"Answers in {_listed(changed)} no longer look as they did. Their labels will show if the promise holds."
        )
        return Headline("warn", "Traffic has changed", advice, "review")
    if skewed := [each.name for each in groups if each.alarms]:
        advice = f"Stated confidence in {_listed(skewed)} misses how often answers prove right. Recalibrate."
        return Headline("warn", "Probabilities are off", advice, "recalibrate")
    return None


def _on_promises(groups: list[GroupStatus]) -> Headline:
    checked = [each for each in groups if each.verdict]
    if not checked:
        advice = "A group is checked once 20 labels count that it was not fitted on."
        return Headline("idle", "The promise is not checked yet", advice, "review")
    if undecided := [each.name for each in groups if each.verdict == "undecided" or each.is_unmeasured]:
        advice = (
            f"The labels in {_listed(undecided)} show no failure, and are too few to rule one out. Keep them coming."
        )
        return Headline("idle", "The promise is undecided", advice, "review")
    advice = f"{sum(each.labels for each in checked):,} labels rule out a shortfall that matters. Keep them coming."
    return Headline("good", "The promise is holding", advice, "report")


def _status(group: str, series: _BySeries, suspensions: list[Suspension]) -> GroupStatus:
    def only_value(name: str) -> float | None:
        return next((reading.value for reading in series[name]), None)

    is_busy_unlabelled = group != ALL_TRAFFIC and bool(series["drift_score"]) and not series["observed_labels"]
    return GroupStatus(
        name=group,
        labels=int(only_value("observed_labels") or 0),
        promises={name: list(_observed(kind, series)) for name, kind in KINDS.items()},
        suspensions=suspensions,
        ece=only_value("observed_ece"),
        drift=max(((reading.value, reading.detail) for reading in series["drift_score"]), default=None),
        alarms=[reading.detail for reading in series["drift_alarm"] if reading.value],
        raised_audit_rate=only_value("raised_audit_rate") or None,
        is_unmeasured=bool(series["unmeasured"]) or is_busy_unlabelled,
        unchecked=list(dict.fromkeys(reading.option for reading in series[THIN_AUDIT] if reading.value)),
    )


def _observed(kind: type[Promise], series: _BySeries) -> Iterator[Observed]:
    """Each figure is stored with the two ends of its interval."""
    names = observed_series(kind), bound_series(kind, "fewest"), bound_series(kind, "most")
    for reached, fewest, most in zip(*(series[name] for name in names), strict=False):
        level = float(reached.detail)
        verdict = Rate(0, kind.failure_rate(reached.value), fewest.value, most.value).verdict(kind.failure_rate(level))
        low, high = sorted((kind.level_reached(fewest.value), kind.level_reached(most.value)))
        yield Observed(level, reached.value, (low, high), verdict, reached.option)


def _listed(names: list[str]) -> str:
    names = ["all traffic" if name == ALL_TRAFFIC else name for name in names]
    listed = ", ".join(names[:_MOST_LISTED])
    return f"{listed} and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else listed
