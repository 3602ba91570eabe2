"""Evidence as promises are fitted on it, with the labels that are missing taken to be failures."""

import numpy as np

from calibrant.evidence.columns import Block, Evidence
from calibrant.promises.arrays import Calibrated, Ranked
from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise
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
        )
        return Ranked._make(np.concatenate(columns) for columns in zip(heard, unheard, strict=True))
