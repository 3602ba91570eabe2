"""Answers that may teach a scaling, and never set a threshold."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.evidence.items import without_huge_items
from calibrant.stats.arrays import Ints, positions_by
from calibrant.wire.traffic import Family

# Of each kind, for one group. A choice: more add little, and would slow the fit.
_MOST_ANSWERS = 12_000


class Background(NamedTuple):
    """`labelled` answers whose labels do not count, and `unlabelled` ones, whose `gold` means nothing."""

    labelled: Evidence | None = None
    unlabelled: Evidence | None = None


NO_BACKGROUND = Background()


class Backgrounds:
    """The background of a whole fit, to be handed out group by group."""

    def __init__(self, whole: Background) -> None:
        self._labelled = _ByFamily(whole.labelled)
        self._unlabelled = _ByFamily(whole.unlabelled)

    def like(self, evidence: Evidence) -> Background:
        """Those with the same model, question and language as any of these answers."""
        keys = {key.family for key in evidence.distinct_traffic()}
        return Background(self._labelled.among(keys), self._unlabelled.among(keys))


class _ByFamily:
    def __init__(self, evidence: Evidence | None) -> None:
        self._evidence = without_huge_items(evidence.shuffled()) if evidence else None
        self._positions: dict[Family, Ints] = defaultdict(lambda: np.empty(0, np.int64))
        if self._evidence:
            for at in positions_by(self._evidence.family):
                self._positions[self._evidence.key_at(at[0]).family] = at

    def among(self, keys: set[Family]) -> Evidence | None:
        if not self._evidence:
            return None
        at = np.sort(np.concatenate([self._positions[key] for key in keys]))
        return self._evidence.take(at[:_MOST_ANSWERS]) or None
