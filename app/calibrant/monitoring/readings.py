"""The monitor's latest figures, as every worker shows them."""

from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily

from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise
from calibrant.store import watches
from calibrant.store.database import Database
from calibrant.wire.jsontext import dumps, loads


class Reading(NamedTuple):
    """`series` names a gauge, and `detail` is the signal or the level. It is stored as an array in this order."""

    series: str
    group: str
    detail: str
    value: float


class _Gauge(NamedTuple):
    """`detail` names the label that it has beside `group`, if any."""

    help: str
    detail: str | None = None


def observed_series(kind: type[Promise]) -> str:
    return f"observed_{kind.words.signal}"


_GAUGES = {
    "drift_score": _Gauge("Total variation distance of the last 500 answers from the baseline", "signal"),
    "drift_alarm": _Gauge("1 while the evidence says that a change is real and matters", "signal"),
    **{observed_series(kind): _Gauge(kind.words.gauge_help, "level") for kind in KINDS.values()},
    "observed_ece": _Gauge("Expected calibration error, from recent random labels"),
    "observed_labels": _Gauge("The random labels behind the observed figures"),
    "high_band_loss_share": _Gauge("The share of loss on accepted answers given 0.95 or more"),
}


def to_json(readings: list[Reading]) -> str:
    return dumps([(each.series, each.group, each.detail, float(each.value)) for each in readings]).decode()


def current(database: Database, activation: int) -> list[Reading]:
    return [
        Reading(series, group, detail, value)
        for text in watches.readings(database, activation)
        for series, group, detail, value, *_ in loads(text.encode())
    ]


def families(readings: list[Reading]) -> Iterator[GaugeMetricFamily]:
    for series, gauge in _GAUGES.items():
        label_names = ["group", gauge.detail] if gauge.detail else ["group"]
        family = GaugeMetricFamily(f"calibrant_{series}", gauge.help, labels=label_names)
        for reading in readings:
            if reading.series == series:
                family.add_metric([reading.group, reading.detail] if gauge.detail else [reading.group], reading.value)
        yield family
