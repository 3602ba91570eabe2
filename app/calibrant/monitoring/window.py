"""One group's recent answers against its baseline. It needs no labels."""

import random
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from calibrant.calibration.baseline import OTHER, Signal, categories, summarise
from calibrant.calibration.file import Baseline
from calibrant.monitoring.moves import largest_move
from calibrant.monitoring.readings import Reading
from calibrant.stats import shift

# Where the calibration brings no baseline, this many items make one. More would be surer, and start to watch later.
BASELINE_ITEMS = 1000
# Under this many, a distance is mostly noise.
_FEWEST_SCORED = 200
# After an alarm, more is audited for this many items. A choice: at a rate of 25%, enough labels to decide a promise.
_WATCHFUL_ITEMS = 2000


class Window(BaseModel):
    """The latest items, each with the `values` of one of its answers and the `count` of them so far.

    Without a `baseline`, the first items become it. `seen` counts those that came after.
    """

    baseline: Baseline | None = None
    items: list[int] = []
    counts: list[int] = []
    values: dict[Signal, list[Any]] = {}
    seen: int = 0
    alarmed: bool = False
    watchful_until: int = 0
    alarmed_at: dict[Signal, float] = {}

    @property
    def is_watchful(self) -> bool:
        return self.seen < self.watchful_until

    def observe(self, signals: Mapping[Signal, list[Any]], items: Sequence[int]) -> None:
        """Take in new answers: for each signal a list, and for each answer a code for its item.

        The messages of a conversation are alike, so it counts once, by one of them drawn evenly.
        """
        places = {item: place for place, item in enumerate(self.items)}
        known = len(self.items)
        columns = [(self.values.setdefault(signal, []), new) for signal, new in signals.items()]
        for at, item in enumerate(items):
            place = places.setdefault(item, len(self.items))
            if place == len(self.items):
                self.items.append(item)
                self.counts.append(1)
                for kept, new in columns:
                    kept.append(new[at])
                continue
            self.counts[place] += 1
            if random.randrange(self.counts[place]) == 0:
                for kept, new in columns:
                    kept[place] = new[at]

        if self.baseline is not None:
            self.seen += len(self.items) - known
        elif len(self.items) >= BASELINE_ITEMS:
            first = {signal: values[:BASELINE_ITEMS] for signal, values in self.values.items()}
            self.baseline = summarise(first, BASELINE_ITEMS)
            self.seen = len(self.items) - BASELINE_ITEMS
        else:
            return
        self._keep_last(min(self.seen, shift.ANSWERS_KEPT))

    def readings(self, group: str, tests: int) -> list[Reading]:
        """`tests` is how many signals of all groups share the risk of a false alarm. A new alarm makes it watchful."""
        if self.baseline is None or self.seen < _FEWEST_SCORED:
            return []
        found = []
        for signal in sorted(self.baseline.counts.keys() & self.values.keys()):
            # With a place for whatever the baseline never saw.
            by_name = {OTHER: 0} | self.baseline.counts[signal]
            code_of = {name: code for code, name in enumerate(by_name)}
            names = categories(signal, self.values[signal], self.baseline.edges)
            codes = np.array([code_of.get(name, code_of[OTHER]) for name in names])
            counts = np.array(list(by_name.values()))
            # Repeats of an item add nothing to what is known of the baseline.
            independent_share = min(1, self.baseline.size / max(counts.sum(), 1))
            independent = np.ceil(counts * independent_share).astype(np.int64)
            alarm = shift.has_shifted(codes, self.seen, independent, tests)
            found.append(Reading("drift_score", group, signal, shift.distance(codes, counts)))
            found.append(Reading("drift_alarm", group, signal, alarm))
            if alarm:
                move = largest_move(signal, shift.recent_shares(codes, len(counts)), by_name, self.baseline.edges)
                found += move.readings(group, self.alarmed_at.setdefault(signal, time.time()))
            else:
                self.alarmed_at.pop(signal, None)
        alarmed = any(reading.value for reading in found if reading.series == "drift_alarm")
        if alarmed and not self.alarmed and not self.is_watchful:
            self.watchful_until = self.seen + _WATCHFUL_ITEMS
        self.alarmed = alarmed
        return found

    def _keep_last(self, count: int) -> None:
        for kept in (self.items, self.counts, *self.values.values()):
            del kept[: len(kept) - count]
