"""One group's recent answers against its reference. It needs no labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from calibrant.calibration.file import Reference
from calibrant.calibration.reference import OTHER, Signal, categories, summarise
from calibrant.monitoring.readings import Reading
from calibrant.stats import shift

REFERENCE_ANSWERS = 1000
# Under this many, a distance is mostly noise.
_FEWEST_SCORED = 200


class Window(BaseModel):
    """Without a `reference`, the first answers gather in `pending` and become it. `codes` are the last of `seen`."""

    reference: Reference | None = None
    pending: dict[Signal, list[Any]] = {}
    codes: dict[Signal, list[int]] = {}
    seen: int = 0

    def observe(self, signals: Mapping[Signal, list[Any]]) -> None:
        """Take in new answers: one list of equal length for each signal."""
        if self.reference is None:
            gathered = {signal: self.pending.get(signal, []) + values for signal, values in signals.items()}
            if any(len(values) < REFERENCE_ANSWERS for values in gathered.values()):
                self.pending = gathered
                return
            first = {signal: values[:REFERENCE_ANSWERS] for signal, values in gathered.items()}
            signals = {signal: values[REFERENCE_ANSWERS:] for signal, values in gathered.items()}
            self.reference, self.pending = summarise(first, REFERENCE_ANSWERS), {}
        self.seen += len(next(iter(signals.values())))
        for signal in self.reference.counts.keys() & signals.keys():
            places = {name: at for at, name in enumerate(self._counts(self.reference, signal))}
            names = categories(signal, signals[signal][-shift.ANSWERS_KEPT :], self.reference.edges)
            codes = [places.get(name, places[OTHER]) for name in names]
            self.codes[signal] = (self.codes.get(signal, []) + codes)[-shift.ANSWERS_KEPT :]

    def readings(self, group: str, tests: int) -> list[Reading]:
        """`tests` is how many signals of all groups share the risk of a false alarm."""
        if self.reference is None or self.seen < _FEWEST_SCORED:
            return []
        found = []
        for signal, kept in sorted(self.codes.items()):
            counts, codes = np.array(list(self._counts(self.reference, signal).values())), np.array(kept)
            # Repeats of an item add nothing to what is known of the reference.
            independent = np.ceil(counts * min(1, self.reference.size / max(counts.sum(), 1))).astype(np.int64)
            alarm = shift.has_shifted(codes, self.seen, independent, tests)
            found.append(Reading("drift_score", group, signal, shift.distance(codes, counts)))
            found.append(Reading("drift_alarm", group, signal, alarm))
        return found

    @staticmethod
    def _counts(reference: Reference, signal: Signal) -> dict[str, int]:
        """With a place for whatever the reference never saw."""
        return {OTHER: 0} | reference.counts[signal]
