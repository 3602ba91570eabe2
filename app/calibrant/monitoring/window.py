"""One group's recent answers against its baseline. It needs no labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from calibrant.calibration.baseline import OTHER, Signal, categories, summarise
from calibrant.calibration.file import Baseline
from calibrant.monitoring.readings import Reading
from calibrant.stats import shift

BASELINE_ANSWERS = 1000
# Under this many, a distance is mostly noise.
_FEWEST_SCORED = 200


class Window(BaseModel):
    """Without a `baseline`, the first answers gather in `pending` and become it. `codes` are the last of `seen`."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    baseline: Baseline | None = Field(default=None, alias="reference")
    pending: dict[Signal, list[Any]] = {}
    codes: dict[Signal, list[int]] = {}
    seen: int = 0

    def observe(self, signals: Mapping[Signal, list[Any]]) -> None:
        """Take in new answers: one list of equal length for each signal."""
        if self.baseline is None:
            gathered = {signal: self.pending.get(signal, []) + values for signal, values in signals.items()}
            if any(len(values) < BASELINE_ANSWERS for values in gathered.values()):
                self.pending = gathered
                return
            first = {signal: values[:BASELINE_ANSWERS] for signal, values in gathered.items()}
            signals = {signal: values[BASELINE_ANSWERS:] for signal, values in gathered.items()}
            self.baseline, self.pending = summarise(first, BASELINE_ANSWERS), {}
        self.seen += len(next(iter(signals.values())))
        for signal in self.baseline.counts.keys() & signals.keys():
            places = {name: at for at, name in enumerate(self._counts(self.baseline, signal))}
            names = categories(signal, signals[signal][-shift.ANSWERS_KEPT :], self.baseline.edges)
            codes = [places.get(name, places[OTHER]) for name in names]
            self.codes[signal] = (self.codes.get(signal, []) + codes)[-shift.ANSWERS_KEPT :]

    def readings(self, group: str, tests: int) -> list[Reading]:
        """`tests` is how many signals of all groups share the risk of a false alarm."""
        if self.baseline is None or self.seen < _FEWEST_SCORED:
            return []
        found = []
        for signal, kept in sorted(self.codes.items()):
            counts, codes = np.array(list(self._counts(self.baseline, signal).values())), np.array(kept)
            # Repeats of an item add nothing to what is known of the baseline.
            independent = np.ceil(counts * min(1, self.baseline.size / max(counts.sum(), 1))).astype(np.int64)
            alarm = shift.has_shifted(codes, self.seen, independent, tests)
            found.append(Reading("drift_score", group, signal, shift.distance(codes, counts)))
            found.append(Reading("drift_alarm", group, signal, alarm))
        return found

    @staticmethod
    def _counts(baseline: Baseline, signal: Signal) -> dict[str, int]:
        """With a place for whatever the baseline never saw."""
        return {OTHER: 0} | baseline.counts[signal]
