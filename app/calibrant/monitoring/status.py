"""What the monitor's readings say of each group."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from calibrant.calibration.lookup import ALL_TRAFFIC, Calibrator
from calibrant.calibration.suspensions import Suspension
from calibrant.monitoring.checks import Rate, Verdict
from calibrant.monitoring.moves import Move, moves_in
from calibrant.monitoring.readings import THIN_AUDIT, Reading, bound_series, observed_series
from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise

# One group's readings. It gives an empty list for a series that has none.
_BySeries: TypeAlias = dict[str, list[Reading]]


class Observed(NamedTuple):
    """What a promise at `level` has `reached`, with its 95% interval. `option` is blank for most kinds."""

    level: float
    reached: float
    interval: tuple[float, float]
    verdict: Verdict
    option: str


class GroupStatus(NamedTuple):
    """`promises` are by their name. `moves` have the time of their alarm.

    `is_unmeasured` says that it makes a promise on which too few labels count. `unchecked` are the options whose recall
    the audit is too thin for.
    """

    name: str
    labels: int
    promises: dict[str, list[Observed]]
    suspensions: list[Suspension]
    ece: float | None
    is_watched_for_drift: bool
    alarms: list[str]
    moves: list[tuple[Move, float]]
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
        is_watched_for_drift=bool(series["drift_score"]),
        alarms=[reading.detail for reading in series["drift_alarm"] if reading.value],
        moves=list(moves_in(series)),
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
