"""What a drift alarm is about, in a form that a person can act on."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from calibrant.calibration.baseline import OTHER, Signal
from calibrant.monitoring.readings import Reading
from calibrant.stats.arrays import Floats

# These are for the dashboard, and no gauges.
_SERIES = ("share_before", "share_now", "moved_at")


class Move(NamedTuple):
    """The share of answers in one `category` of a signal. For confidence, that is all below some value."""

    signal: str
    category: str
    before: float
    now: float

    def readings(self, group: str, noticed_at: float) -> list[Reading]:
        values = self.before, self.now, noticed_at
        return [
            Reading(name, group, self.signal, value, self.category) for name, value in zip(_SERIES, values, strict=True)
        ]

    def answers(self, titles: Mapping[str, str]) -> str:
        """Which they are, in words. `titles` are by option."""
        is_other = self.category == OTHER
        return {
            "confidence": f"answers with a raw confidence under {self.category}",
            "choice": "answers with an unusual choice"
            if is_other
            else f"answers that chose {titles.get(self.category, self.category)!r}",
            "language": "answers in a new language" if is_other else f"answers in the language {self.category}",
            "model": "answers from a new model" if is_other else f"answers from {self.category}",
        }[self.signal]


def largest_move(signal: Signal, shares: Floats, baseline: Mapping[str, int], edges: list[float]) -> Move:
    """`shares` are in the order of the baseline's categories."""
    names = list(baseline)
    before = np.array(list(baseline.values())) / sum(baseline.values())
    if signal == "confidence" and edges:
        bands = np.array([int(name) if name.isdigit() else -1 for name in names])
        # A band that the baseline never saw is the lowest: its first edge is then the lowest value that it had.
        is_under = bands <= np.arange(len(edges))[:, None]
        names = [f"{edge:.3g}" for edge in edges]
        before, shares = is_under @ before, is_under @ shares
    at = int(np.abs(shares - before).argmax())
    return Move(signal, names[at], float(before[at]), float(shares[at]))


def moves_in(series: Mapping[str, list[Reading]]) -> Iterator[tuple[Move, float]]:
    """Each with the time of its alarm, from one group's readings."""
    for before, now, noticed in zip(*(series[name] for name in _SERIES), strict=True):
        yield Move(before.detail, before.option, before.value, now.value), noticed.value
