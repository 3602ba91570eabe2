"""A group: the answers that share one scaling and one promise."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from calibrant.calibration.file import ScalingSpec
from calibrant.stats.scaling import Scaling, Temperature, Terms
from calibrant.wire.served import Note, Scope


class Levels:
    """Thresholds by level."""

    def __init__(self, thresholds: Mapping[str, float] | None = None) -> None:
        self.pairs = sorted((float(level), threshold) for level, threshold in (thresholds or {}).items())
        self._levels = [level for level, _ in self.pairs]

    def at_least(self, level: float) -> tuple[float, float] | None:
        """The smallest fitted level at or above `level`, and its threshold."""
        at = bisect_left(self._levels, level - 1e-12)
        return self.pairs[at] if at < len(self.pairs) else None

    def at_most(self, level: float) -> tuple[float, float] | None:
        """The largest fitted level at or below `level`, and its threshold."""
        at = bisect_right(self._levels, level + 1e-12)
        return self.pairs[at - 1] if at else None


@dataclass(frozen=True, eq=False)
class Group:
    name: str
    scope: Scope
    coverage: Levels
    max_error: Levels = field(default_factory=Levels)

    def ordered(self, levels: int) -> int:
        """How many options form a run in this group's sets. JevOss's sets have no such rule."""
        return 0 if self.scope == "imported" else levels


class Route(NamedTuple):
    """What a calibration does with an answer. With no `group` it promises nothing, and `note` says why."""

    scaling: Scaling | Temperature | None = None
    group: Group | None = None
    note: Note | None = None


def scaling_from(spec: ScalingSpec) -> Scaling:
    confusion, bias = (None if part is None else np.array(part) for part in (spec.confusion, spec.bias))
    return Scaling(Terms(np.array(spec.floors), spec.lead, confusion, bias), np.array(spec.weights), spec.reorder)
