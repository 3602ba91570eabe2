"""Fit one set of thresholds under a group's scaling: a segment's, or those of the rest of its traffic."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrant.calibration.baseline import summarise
from calibrant.calibration.file import Baseline, CohortSpec
from calibrant.calibration.thresholds import fields_for
from calibrant.evidence.columns import Evidence
from calibrant.evidence.keepsakes import keepsakes_of
from calibrant.evidence.rankings import Rankings
from calibrant.fitting.scaling import CrossFit
from calibrant.promises.error import ErrorBound
from calibrant.promises.kinds import every_topic
from calibrant.promises.promise import Promise
from calibrant.promises.recall import Recall
from calibrant.promises.withholding import Labelled, with_withheld
from calibrant.stats.arrays import Floats, Ints, first_of_each
from calibrant.stats.pooling import by_band

_ACCURACY_DECIMALS = 4


class Scored(NamedTuple):
    """A group's answers under its scaling, `held_out` and `final`, and whether each (n,) was `right` when held out."""

    fit: CrossFit
    held_out: Rankings
    final: Rankings
    right: Floats


@dataclass(frozen=True)
class FittedCohort:
    """`at` are its answers in the group's evidence, and `rankings` are theirs, held out."""

    spec: CohortSpec
    at: Ints
    rankings: Rankings


def fit_cohort(scored: Scored, at: Ints, risk: float, *, pooled: bool) -> FittedCohort:
    """With no answers, it promises nothing."""
    whole = scored.fit.evidence
    evidence = whole if len(at) == len(whole) else whole.take(at)
    held_out = scored.held_out.take(at)
    accuracy = round(np.average(scored.right[at], weights=evidence.say), _ACCURACY_DECIMALS) if evidence else None
    spec = CohortSpec(
        labels=len(evidence),
        items=evidence.items,
        held_out_accuracy=accuracy,
        keepsakes=keepsakes_of(evidence),
        baseline=_baseline(evidence or whole),
        **fields_for(_promises(scored, at, held_out, risk, pooled) if evidence else []),
    )
    return FittedCohort(spec, at, held_out)


def _promises(scored: Scored, at: Ints, held_out: Rankings, risk: float, pooled: bool) -> list[Promise]:
    evidence = scored.fit.evidence
    options = 0 if pooled else len(evidence.key_at(0).question.options)
    topics = [topic for topic in every_topic(range(options)) if topic.kind.holds_when_pooled or not pooled]
    final = scored.final.take(at)
    ranked = {kind: (held_out.of(kind), final.of(kind)) for kind in {topic.kind for topic in topics}}
    promises = [kind.fit(*ranked[kind], risk, options, option) for kind, option in topics]
    recalls = [promise for promise in promises if isinstance(promise, Recall)]
    if not recalls:
        return promises

    (bound,) = (promise for promise in promises if isinstance(promise, ErrorBound))
    _, as_served = ranked[ErrorBound]
    # The weights that the bound was tested with.
    weight = np.zeros(len(evidence))
    weight[at] = by_band(as_served.statistic, as_served.weight, as_served.worth)[~as_served.unheard]
    blocks = evidence.blocks(among=at)
    parts = (Labelled(scored.fit.under_final(block), block.gold, weight[block.at]) for block in blocks)
    others = [promise for promise in promises if not isinstance(promise, Recall)]
    return [*others, *with_withheld(recalls, bound, parts)]


def like_traffic(evidence: Evidence) -> Evidence:
    """One answer a decision, as the monitor samples live traffic; and of lighter answers, as few as match their say."""
    drawn = evidence.take(first_of_each(evidence.decision))
    say = drawn.say
    if say.min() == say.max():
        return drawn
    # As many as Kish's effective size, at even steps through the shuffled weights.
    count = max(1, int(say.sum() ** 2 / (say @ say)))
    marks = (np.arange(count) + 0.5) * say.sum() / count
    return drawn.take(np.searchsorted(np.cumsum(say), marks))


def _baseline(evidence: Evidence) -> Baseline:
    drawn = like_traffic(evidence)
    keys = drawn.traffic_keys()
    return summarise(
        {
            "confidence": drawn.raw_on(drawn.top).tolist(),
            "choice": [key.question.options[top] for key, top in zip(keys, drawn.top.tolist(), strict=True)],
            "language": [key.language for key in keys],
        },
        drawn.items,
    )
