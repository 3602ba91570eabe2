"""Decisions with several questions. A person is spared one only if every answer in it is automated."""

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.reports.evaluation import Evaluation
from calibrant.reports.figures import WholeDecisions
from calibrant.stats.arrays import Bools
from calibrant.stats.metrics import wilson


def whole_decisions(evaluation: Evaluation) -> list[WholeDecisions]:
    """As the log served them, and at each level of automation that is made."""
    evidence = evaluation.evidence
    decisions = _Decisions(evidence)
    if not decisions.is_whole.any():
        return []
    found = []
    automated = evidence.treated(lambda treatment: bool(treatment.automate), np.bool_)
    if automated.any():
        found.append(decisions.figures(None, automated, evidence.served_top != evidence.gold))
    for ask, outcomes in evaluation.outcomes.items():
        if ask.kind.automates and outcomes.made.any():
            found.append(decisions.figures(ask.level, outcomes.about, outcomes.failed))
    return found


class _Decisions:
    """One is whole if it has several answers, and the label of each counts."""

    def __init__(self, evidence: Evidence) -> None:
        _, firsts, self._codes = np.unique(evidence.decision, return_index=True, return_inverse=True)
        answers = np.bincount(self._codes)
        self.is_whole: Bools = (answers > 1) & (answers >= evidence.siblings[firsts])
        self._items = evidence.item[firsts]
        # It is labelled in full as seldom as its least often labelled answer.
        self._weights = np.zeros(len(answers))
        np.maximum.at(self._weights, self._codes, evidence.weight)

    def figures(self, level: float | None, automated: Bools, wrong: Bools) -> WholeDecisions:
        in_full = self.is_whole & (np.bincount(self._codes, ~automated) == 0)
        has_error = np.bincount(self._codes, wrong)[in_full] > 0
        weights = self._weights[in_full]
        return WholeDecisions(
            level=level,
            n=int(self.is_whole.sum()),
            share=weights.sum() / self._weights[self.is_whole].sum(),
            any_error=np.average(has_error, weights=weights) if in_full.any() else None,
            interval=wilson(has_error, self._items[in_full], weights) if in_full.any() else None,
        )
