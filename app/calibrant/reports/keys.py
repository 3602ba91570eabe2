"""Answer keys side by side: the same answers under each source's labels."""

from collections import Counter
from typing import NamedTuple, Self

import numpy as np

from calibrant.reports.evaluation import CalibratorById, Evaluation, evaluate
from calibrant.reports.figures import AnswerKeys, Confidence, KeyFigures
from calibrant.reports.reliability import metrics
from calibrant.stats.arrays import Bools, Floats, Ints
from calibrant.stats.metrics import Losses
from calibrant.wire.labelled import CONTESTED

_MOST_SOURCES = 12


class Keys(NamedTuple):
    """For each source, which answers it labelled and the losses under its labels; and how the sources voted."""

    by_source: dict[str, tuple[Bools, Losses]]
    several: Bools
    unanimous: Bools

    @classmethod
    def of(cls, evaluation: Evaluation, calibration_of: CalibratorById) -> Self | None:
        """None unless there are several sources."""
        sample = evaluation.sample
        votes = [detail.sources or {} for detail in sample.details]
        used = Counter(source for each in votes for source in each)
        if len(used) < 2:
            return None
        by_source = {}
        for source in sorted(source for source, _ in used.most_common(_MOST_SOURCES)):
            gold = np.array([each.get(source, CONTESTED) for each in votes])
            at, losses = np.flatnonzero(gold != CONTESTED), Losses.empty(len(sample))
            losses.put(at, evaluate(sample.relabelled(gold).take(at), calibration_of).served.losses)
            by_source[source] = gold != CONTESTED, losses
        several = np.array([len(each) > 1 for each in votes])
        return cls(by_source, several, np.array([len(set(each.values())) == 1 for each in votes]))

    def figures(self, evaluation: Evaluation, at: Ints) -> AnswerKeys:
        """For the answers `at`, contested ones included."""
        losses, several, unanimous = evaluation.served.losses, at[self.several[at]], self.unanimous
        return AnswerKeys(
            sources=[
                KeyFigures(source=source, **dict(metrics(under.take(at[labelled[at]]))))
                for source, (labelled, under) in self.by_source.items()
                if labelled[at].any()
            ],
            majority=metrics(losses.take(at[evaluation.sample.gold[at] != CONTESTED])),
            agreement=unanimous[several].mean() if len(several) else None,
            agreed=_confidence(losses.confidence[several[unanimous[several]]]),
            contested=_confidence(losses.confidence[several[~unanimous[several]]]),
        )


def _confidence(values: Floats) -> Confidence:
    return Confidence(n=len(values), confidence=values.mean() if len(values) else None)
