"""Fit one contender as `fit` would, and measure each answer under a scaling that never saw it."""

from dataclasses import dataclass

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.fitting.fit import prepared
from calibrant.fitting.group import FittedGroup, fit_group
from calibrant.fitting.grouping import plan_groups
from calibrant.stats.arrays import Bools, Ints
from calibrant.stats.metrics import Losses


@dataclass(frozen=True)
class Trial:
    """`evidence` is an entry's. The losses (n,) are in its order, and known where an answer `is_measured`."""

    evidence: Evidence
    groups: list[FittedGroup]
    raw: Losses
    calibrated: Losses
    is_measured: Bools

    def places(self, group: FittedGroup) -> Ints:
        """Where the group's answers stand in the evidence."""
        return np.searchsorted(self.evidence.decision, group.evidence.decision)


def trial_of(evidence: Evidence) -> Trial:
    usable = prepared(evidence)
    groups = [fit_group(plan, usable.take(plan.at), allow_reorder=True) for plan in plan_groups(usable)]
    count = len(evidence)
    trial = Trial(evidence, groups, Losses.empty(count), Losses.empty(count), np.zeros(count, np.bool_))
    for group in groups:
        places = trial.places(group)
        trial.is_measured[places] = True
        for block, calibrated in group.scalings.held_out():
            trial.raw.put(places[block.at], block.losses(block.under(None)))
            trial.calibrated.put(places[block.at], block.losses(calibrated))
    return trial
