"""The monitor's latest figures, as every worker shows them."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Literal, NamedTuple

from prometheus_client.core import GaugeMetricFamily

from calibrant.calibration.lookup import ALL_TRAFFIC, Calibrator
from calibrant.calibration.suspensions import Suspension
from calibrant.promises.kinds import KINDS, topic_of
from calibrant.promises.promise import Promise
from calibrant.store import watches
from calibrant.store.database import Database
from calibrant.wire.jsontext import dumps, loads

THIN_AUDIT = "audit_too_thin"


class Reading(NamedTuple):
    """`series` names a gauge, `detail` is the signal or the level, and `option` that of a promise about one.

    It is stored as an array in this order.
    """

    series: str
    group: str
    detail: str
    value: float
    option: str = ""


class _Gauge(NamedTuple):
    """`detail` names the label that it has beside `group`, if any."""

    help: str
    detail: str | None = None
    has_option: bool = False


def observed_series(kind: type[Promise]) -> str:
    return f"observed_{kind.words.signal}"


def bound_series(kind: type[Promise], end: Literal["fewest", "most"]) -> str:
    """An end of the interval on the share of failures. It is for the dashboard, and no gauge."""
    return f"{end}_failures_of_{kind.name}"


def window_keys(calibrator: Calibrator) -> dict[str, str]:
    """By group, what its window is stored under. A group that answers the same keeps its window in any file."""
    keys = {name: f"{watches.WINDOW}{group.digest}" for name, group in calibrator.groups.items()}
    everything = "".join(sorted(keys.values())).encode()
    return keys | {ALL_TRAFFIC: f"{watches.WINDOW}of all {blake2b(everything, digest_size=10).hexdigest()}"}


_GAUGES = {
    "drift_score": _Gauge("Total variation distance of the last 500 answers from the baseline", "signal"),
    "drift_alarm": _Gauge("1 while the evidence says that a change is real and matters", "signal"),
    **{observed_series(kind): _Gauge(kind.words.gauge_help, "level", kind.is_about_option) for kind in KINDS.values()},
    THIN_AUDIT: _Gauge("1 while too few automated answers are labelled to check this recall", "level", has_option=True),
    "suspended": _Gauge("1 while the promise is not being made, by evidence or by hand", "promise"),
    "raised_audit_rate": _Gauge("The audit rate that drift has raised the group to, or 0"),
    "observed_ece": _Gauge("Expected calibration error, from recent labels that count"),
    "observed_labels": _Gauge("The labels behind the observed figures"),
    "high_band_loss_share": _Gauge("The share of loss on accepted answers given 0.95 or more"),
}


def to_json(readings: list[Reading]) -> str:
    return dumps([(each.series, each.group, each.detail, float(each.value), each.option) for each in readings]).decode()


def current(database: Database, activation: int, calibrator: Calibrator) -> list[Reading]:
    keys = window_keys(calibrator)
    stored = {key: _read(text) for key, text in watches.readings(database, activation, keys.values()).items()}
    readings = [each._replace(group=name) for name, key in keys.items() for each in stored.get(key, [])]
    newest = stored.get(watches.NEWEST_LABELS, [])
    among_newest = {each.group for each in newest}
    return readings + newest + [each for each in stored.get(watches.ALL_LABELS, []) if each.group not in among_newest]


def on_suspensions(calibrator: Calibrator, suspensions: list[Suspension]) -> list[Reading]:
    """For each promise of each group: whether it is suspended, and its alarm, which is on if labels did that."""
    failing = {(each.digest, topic.kind) for each in suspensions if (topic := topic_of(each.promise or ""))}
    readings = []
    for name, group in calibrator.groups.items():
        suspended = {type(promise) for promise in calibrator.suspended.get(name, ())}
        for kind in dict.fromkeys(type(promise) for promise in group.promises.values() if promise.thresholds):
            readings.append(Reading("suspended", name, kind.name, kind in suspended))
            readings.append(Reading("drift_alarm", name, kind.words.signal, (group.digest, kind) in failing))
    return readings


def _read(text: str) -> list[Reading]:
    return [Reading(*fields[: len(Reading._fields)]) for fields in loads(text.encode())]


def families(readings: list[Reading]) -> Iterator[GaugeMetricFamily]:
    for series, gauge in _GAUGES.items():
        # Each label, with the field of a reading that holds its value.
        labels = {"group": "group"}
        if gauge.detail:
            labels[gauge.detail] = "detail"
        if gauge.has_option:
            labels["option"] = "option"
        family = GaugeMetricFamily(f"calibrant_{series}", gauge.help, labels=list(labels))
        for reading in readings:
            if reading.series == series:
                family.add_metric([getattr(reading, field) for field in labels.values()], reading.value)
        yield family
