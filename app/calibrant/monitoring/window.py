"""One group's recent answers against its baseline. It needs no labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from calibrant.calibration.baseline import OTHER, Signal, categories, summarise
from calibrant.calibration.file import Baseline
from calibrant.monitoring.readings import Reading
from calibrant.stats import shift

# Where the calibration brings no baseline, this many answers make one. More would be surer, and start to watch later.
BASELINE_ANSWERS = 1000
# Under this many, a distance is mostly noise.
_FEWEST_SCORED = 200


class Window(BaseModel):
    """Without a `baseline`, the first answers gather in `pending` and become it. `codes` are the last of `seen`."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    # The alias is the key in stored windows.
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
            self.baseline = summarise(first, BASELINE_ANSWERS)
            self.pending = {}
        any_signal = next(iter(signals))
        self.seen += len(signals[any_signal])
        for signal in self.baseline.counts.keys() & signals.keys():
            code_of = {name: code for code, name in enumerate(self._counts(self.baseline, signal))}
            latest = signals[signal][-shift.ANSWERS_KEPT :]
            names = categories(signal, latest, self.baseline.edges)
            new_codes = [code_of.get(name, code_of[OTHER]) for name in names]
            codes = self.codes.get(signal, []) + new_codes
            self.codes[signal] = codes[-shift.ANSWERS_KEPT :]

    def readings(self, group: str, tests: int) -> list[Reading]:
        """`tests` is how many signals of all groups share the risk of a false alarm."""
        if self.baseline is None or self.seen < _FEWEST_SCORED:
            return []
        found = []
        for signal, kept in sorted(self.codes.items()):
            codes = np.array(kept)
            counts = np.array(list(self._counts(self.baseline, signal).values()))
            # Repeats of an item add nothing to what is known of the baseline.
            independent_share = min(1, self.baseline.size / max(counts.sum(), 1))
            independent = np.ceil(counts * independent_share).astype(np.int64)
            alarm = shift.has_shifted(codes, self.seen, independent, tests)
            found.append(Reading("drift_score", group, signal, shift.distance(codes, counts)))
            found.append(Reading("drift_alarm", group, signal, alarm))
        return found

    @staticmethod
    def _counts(baseline: Baseline, signal: Signal) -> dict[str, int]:
        """With a place for whatever the baseline never saw."""
        return {OTHER: 0} | baseline.counts[signal]
