"""Answer keys side by side: the same answers under each source's labels."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import settled
from calibrant.reports.evaluation import CalibratorById, evaluate
from calibrant.reports.figures import AnswerKeys, Confidence, KeyFigures
from calibrant.reports.reliability import metrics
from calibrant.stats.arrays import Floats
from calibrant.wire.labelled import CONTESTED, source_key

_MOST_SOURCES = 12


def compared_sources(evidence: Evidence) -> list[str]:
    """Those with the most labels, by name. None unless there are several."""
    labels: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    codes, counts = np.unique(evidence.votes, return_counts=True)
    for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
        for source in evidence.catalogue.votes[code]:
            labels[spellings.setdefault(source_key(source), source)] += count
    return sorted(source for source, _ in labels.most_common(_MOST_SOURCES)) if len(labels) > 1 else []


def under_key(evidence: Evidence, source: str) -> Evidence:
    """With this source's labels for the truth."""
    gold = np.array([_option_of(source, votes) for votes in evidence.catalogue.votes])
    return evidence.relabelled(gold[evidence.votes])


def answer_keys(evidence: Evidence, sources: list[str], calibrator_of: CalibratorById) -> AnswerKeys:
    """`evidence` includes the answers whose sources tie."""
    all_votes = evidence.catalogue.votes
    by_source = []
    for source in sources:
        if own := settled(under_key(evidence, source)):
            losses = evaluate(own, calibrator_of).served.losses
            by_source.append(KeyFigures(source=source, **dict(metrics(losses, own.weight))))

    losses = evaluate(evidence, calibrator_of).served.losses
    is_settled = evidence.gold != CONTESTED
    several = np.array([len(votes) > 1 for votes in all_votes])[evidence.votes]
    unanimous = np.array([len(set(votes.values())) == 1 for votes in all_votes])[evidence.votes]
    return AnswerKeys(
        sources=by_source,
        majority=metrics(losses.take(is_settled), evidence.weight[is_settled]),
        agreement=unanimous[several].mean() if several.any() else None,
        agreed=_confidence(losses.confidence[several & unanimous]),
        contested=_confidence(losses.confidence[several & ~unanimous]),
    )


def _option_of(source: str, votes: Mapping[str, int]) -> int:
    """An answer that the source did not label has no truth under its key."""
    wanted = source_key(source)
    return next((option for name, option in votes.items() if source_key(name) == wanted), CONTESTED)


def _confidence(values: Floats) -> Confidence:
    return Confidence(n=len(values), confidence=values.mean() if len(values) else None)
