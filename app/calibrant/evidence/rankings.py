"""Evidence as promises are fitted on it, with the labels that are missing taken to be failures."""

from copy import copy
from typing import Self

import numpy as np

from calibrant.evidence.columns import Block, Evidence
from calibrant.promises.arrays import Calibrated, Ranked
from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise
from calibrant.stats.arrays import Ints
from calibrant.wire.labelled import OUTSIDE


class Rankings:
    """Each kind's statistic for every answer, filled in block by block.

    The missing answers that a wrong answer stands for fail as it does. Those that a right one stands for fail in the
    worst way: their truth is outside the options.
    """

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._top = np.empty(len(evidence), np.int64)
        self._statistics = {kind: np.empty(len(evidence)) for kind in KINDS.values()}
        self._if_outside = {kind: np.empty(len(evidence)) for kind in KINDS.values() if evidence.missing.any()}

    def put(self, block: Block, calibrated: Calibrated) -> None:
        self._top[block.at] = calibrated.top
        for kind, statistic in self._statistics.items():
            statistic[block.at] = kind.statistic(calibrated, block.gold)
        for kind, statistic in self._if_outside.items():
            statistic[block.at] = kind.statistic(calibrated, np.full(len(block.at), OUTSIDE))

    def take(self, at: Ints) -> Self:
        """Those of some of the answers, which are in order."""
        if len(at) == len(self._evidence):
            return self
        part = copy(self)
        part._evidence = self._evidence.take(at)
        part._top = self._top[at]
        part._statistics = {kind: statistic[at] for kind, statistic in self._statistics.items()}
        part._if_outside = {kind: statistic[at] for kind, statistic in self._if_outside.items()}
        return part

    def of(self, kind: type[Promise]) -> Ranked:
        evidence = self._evidence
        heard = Ranked(
            statistic=self._statistics[kind],
            top=self._top,
            gold=evidence.gold,
            item=evidence.item,
            weight=evidence.say,
            worth=evidence.worth,
            decided_at=evidence.decided_at,
            unheard=np.zeros(len(evidence), np.bool_),
        )
        if not self._if_outside:
            return heard
        at = np.flatnonzero(evidence.missing)
        is_wrong = evidence.served_top[at] != evidence.gold[at]
        unheard = Ranked(
            statistic=np.where(is_wrong, heard.statistic[at], self._if_outside[kind][at]),
            top=heard.top[at],
            gold=np.where(is_wrong, heard.gold[at], OUTSIDE),
            item=heard.item[at],
            weight=evidence.missing[at] * evidence.worth[at],
            worth=evidence.worth[at],
            decided_at=heard.decided_at[at],
            unheard=np.ones(len(at), np.bool_),
        )
        return Ranked._make(np.concatenate(columns) for columns in zip(heard, unheard, strict=True))
