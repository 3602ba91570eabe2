"""What a reader must know before believing a report's figures, in the terminal and on a page alike."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from calibrant.reports.figures import Metrics, Report

# Less would be printed as none.
_LEAST_MISSING = 0.005


class Caveat(NamedTuple):
    tone: Literal["warn", "idle"]
    text: str


def notices_of(report: Report) -> Iterator[Caveat]:
    if report.unserved:
        some = "any" if report.unserved == report.overall.n else f"{report.unserved:,}"
        remedy = "Check their model, wording and language against those that it was fitted on"
        yield Caveat(
            "warn", f"The calibration has no group for {some} of these answers, and promises them nothing. {remedy}."
        )
    if report.flattered:
        groups = ", ".join(report.flattered)
        yield Caveat(
            "warn",
            f"These seem to be the answers that {groups} was fitted on, so it looks too good. Try others.",
        )
    yield from (Caveat("warn", warning) for warning in report.warnings)
    if report.missing >= _LEAST_MISSING:
        yield Caveat(
            "warn", f"The labels of {report.missing:.1%} of this traffic are due and missing, which may flatter it."
        )
    if raw := report.uncalibrated:
        yield Caveat(
            "idle", f"{raw.n:,} labelled answers were served with no calibration, and stand apart: {_in_short(raw)}."
        )
    if other := report.other_labels:
        yield Caveat("idle", f"{other.n:,} labels do not count and stand apart: {_in_short(other)}.")
    if report.contested:
        yield Caveat("idle", f"{report.contested:,} answers are left out because their sources tie.")


def _in_short(metrics: Metrics) -> str:
    return f"accuracy {metrics.accuracy or 0:.1%}, ECE {metrics.ece or 0:.3f}"
