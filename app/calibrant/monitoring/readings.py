"""The monitor's latest figures, as every worker shows them."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from prometheus_client.core import GaugeMetricFamily

from calibrant.store import watches
from calibrant.store.database import Database
from calibrant.wire.jsontext import dumps, loads

Series: TypeAlias = Literal[
    "drift_score",
    "drift_alarm",
    "observed_coverage",
    "observed_ece",
    "observed_automated_error",
    "observed_labels",
    "high_band_loss_share",
]

# Each series' help text, and the name of its second label.
_SERIES: dict[Series, tuple[str, str | None]] = {
    "drift_score": ("Total variation distance of the last 500 answers from the baseline", "signal"),
    "drift_alarm": ("1 while the evidence says that a change is real and matters", "signal"),
    "observed_coverage": ("The share of sets that held the truth, from recent random labels", "level"),
    "observed_ece": ("Expected calibration error, from recent random labels", None),
    "observed_automated_error": ("The share of automated answers that were wrong, from recent random labels", "level"),
    "observed_labels": ("The random labels behind the observed figures", None),
    "high_band_loss_share": ("The share of loss on accepted answers given 0.95 or more", None),
}


class Reading(NamedTuple):
    """`detail` is the signal or the level."""

    series: Series
    group: str
    detail: str
    value: float


def to_json(readings: list[Reading]) -> str:
    return dumps([(*each[:3], float(each.value)) for each in readings]).decode()


def current(database: Database, activation: int) -> list[Reading]:
    return [Reading(*each) for text in watches.readings(database, activation) for each in loads(text.encode())]


def families(readings: list[Reading]) -> Iterator[GaugeMetricFamily]:
    for series, (text, second) in _SERIES.items():
        names = ["group", second] if second else ["group"]
        family = GaugeMetricFamily(f"calibrant_{series}", text, labels=names)
        for each in readings:
            if each.series == series:
                family.add_metric([each.group, each.detail][: len(names)], each.value)
        yield family
