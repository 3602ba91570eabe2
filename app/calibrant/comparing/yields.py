"""What a promise would yield for a contender: its sets' size, or the share automated.

These rest on fitted thresholds, whose luck is most of their error. So that error comes from fitting the thresholds
again on random parts of the items (Politis and Romano, 1994: subsampling). All contenders get the same parts.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrant.calibration.groups import Group, Route
from calibrant.fitting.group import FittedGroup
from calibrant.promises.arrays import Ranked
from calibrant.promises.asks import Ask
from calibrant.stats.arrays import Bools, Floats, Ints
from calibrant.stats.risk import RISK

PARTS = 30
# Items in a part, at most. A choice, to bound the time taken.
_LARGEST_PART = 4000


class Yield(NamedTuple):
    """`replicas` (PARTS,) vary as the `value` would from one sample to another."""

    value: float
    replicas: Floats


class Part(NamedTuple):
    """The `share` of all items that an odd `multiplier` picks by their hashes."""

    share: float
    multiplier: np.uint64

    def holds(self, items: Ints) -> Bools:
        held: Bools = items.astype(np.uint64) * self.multiplier < self.share * 2.0**64
        return held


def yield_of(groups: list[FittedGroup], ask: Ask, items: int) -> Yield:
    """Among this many `items` in all."""
    share = min(0.5, _LARGEST_PART / items)
    multipliers = np.random.default_rng(0).integers(1 << 64, size=PARTS, dtype=np.uint64) | np.uint64(1)
    parts = [Part(share, multiplier) for multiplier in multipliers]
    sums = np.zeros((1 + PARTS, 2))
    for fitted in groups:
        ranked = fitted.cohorts[None].rankings.of(ask.kind)
        sums[0] += _sums(fitted, fitted.groups[None], ask, np.ones(len(fitted.evidence), np.bool_))
        for at, part in enumerate(parts, 1):
            group = _refitted(fitted, ask, ranked.only(part.holds(ranked.item)))
            sums[at] += _sums(fitted, group, ask, part.holds(fitted.evidence.item))
    means = sums[:, 0] / np.maximum(sums[:, 1], np.finfo(float).tiny)
    return Yield(float(means[0]), means[1:] * math.sqrt(share / (1 - share)))


def _refitted(fitted: FittedGroup, ask: Ask, ranked: Ranked) -> Group:
    group = fitted.groups[None]
    if ask.topic not in group.promises or not len(ranked.item):
        return group
    options = 0 if group.scope == "pooled" else int(fitted.evidence.width[0])
    return replace(group, promises={ask.topic: ask.kind.fit(ranked, ranked, RISK, options)})


def _sums(fitted: FittedGroup, group: Group, ask: Ask, wanted: Bools) -> tuple[float, float]:
    """The weighted sum of the wanted answers' yields, and their weight. The group's sample stands for all of it."""
    say = fitted.evidence.say
    total = weight = sampled = 0.0
    for block, calibrated in fitted.sample:
        sampled += say[block.at].sum()
        if len(own := np.flatnonzero(wanted[block.at])):
            ruling = Route(group=group).decide(calibrated.take(own), ask)
            yields = ruling.automate if ruling.sets is None else ruling.sets.sum(axis=1)
            total += float(say[block.at[own]] @ np.asarray(yields, np.float64))
            weight += say[block.at[own]].sum()
    scale = say.sum() / sampled
    return total * scale, weight * scale
