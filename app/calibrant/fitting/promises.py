"""Fit one group: its scaling, its thresholds for sets and automation, and its held-out figures."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from calibrant.calibration.baseline import summarise
from calibrant.calibration.file import Baseline, GroupSpec
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION, Plan
from calibrant.fitting.sample import Sample
from calibrant.fitting.scaling import CrossFit, choose_scaling, folds_of, spec_of
from calibrant.stats import conformal, risk
from calibrant.stats.arrays import Floats, first_of_each, normalised, pick
from calibrant.stats.metrics import Losses, ece
from calibrant.stats.probes import BASIC_FEATURES, basic_features

COVERAGE_LEVELS = (*(percent / 100 for percent in range(50, 100)), 0.995, 0.999)
ERROR_LEVELS = (0.005, *(percent / 100 for percent in range(1, 21)))
SHOWN_COVERAGE = (0.9, 0.95)
SHOWN_ERRORS = (0.05, 0.1)
_MOST_MEASURED = 20_000
# Thresholds give way by a hair, so that rounding cannot drop a tie.
_HAIR = 1 - 1e-9


@dataclass(frozen=True)
class Sets:
    """The mean held-out set size at a level, and where 9 in 10 samples of this size leave the real coverage."""

    size: float
    low: float
    high: float


@dataclass(frozen=True)
class FittedGroup:
    """`before` and `after` are raw and held-out metrics. `features` (n, f) and `errors` (n,) are held out too."""

    spec: GroupSpec
    before: dict[str, float]
    after: dict[str, float]
    sets: dict[float, Sets]
    automated: dict[float, float]
    labels_needed: dict[float, int | None]
    reorder_gain: float | None
    features: Floats
    errors: Floats


def fit_group(plan: Plan, sample: Sample, *, allow_reorder: bool) -> FittedGroup:
    """`sample` holds the group's answers, shuffled.

    Thresholds must hold twice: on held-out probabilities, which never saw their own label, and on the final
    scaling's. The second check catches what the first cannot: rounded answers tie in the final scaling and are
    served all or none, while across folds they scatter and a threshold could take part of them.
    """
    pooled = plan.scope == "pooled"
    choice = choose_scaling(sample, one_question=not pooled, allow_reorder=allow_reorder)
    count, folds = len(sample), folds_of(sample)
    raw, held = Losses.empty(count), Losses.empty(count)
    held_scores, final_scores, final_confidence, final_wrong = np.empty((4, count))
    features = np.empty((count, len(BASIC_FEATURES)))
    for block, (probabilities, belief, top) in choice.fit.held_out(sample.blocks(folds), folds):
        held.put(block.at, block.losses(probabilities, top))
        held_scores[block.at] = conformal.scores(belief, block.levels, top, block.gold)
        features[block.at] = basic_features(probabilities, sample.state_length[block.at])
    for block in sample.blocks():
        raw.put(block.at, block.losses(normalised(block.raw), block.top))
        probabilities, belief, top = block.scaled(choice.fit.final)
        final_scores[block.at] = conformal.scores(belief, block.levels, top, block.gold)
        final_confidence[block.at], final_wrong[block.at] = pick(probabilities, top), top != block.gold

    first, second = (conformal.thresholds(each, sample.item, COVERAGE_LEVELS) for each in (held_scores, final_scores))
    coverage = {level: min(first[level], second[level]) * _HAIR for level in first if level in second}
    rankings = [
        risk.Ranking(final_confidence, final_wrong > 0, sample.item),
        risk.Ranking(held.confidence, held.accuracy == 0, sample.item),
    ]
    cuts = {} if pooled else _cuts(rankings)
    spec = GroupSpec(
        name=plan.name,
        model=plan.model,
        scope=plan.scope,
        serves=plan.serves,
        labels=count,
        items=sample.items,
        scaling=spec_of(choice.fit.final),
        coverage={str(level): threshold for level, threshold in coverage.items()},
        max_error={str(level): cut for level, cut in cuts.items()},
        baseline=_baseline(sample),
    )
    automated = {level: float((held.confidence >= cuts[level]).mean()) for level in SHOWN_ERRORS if level in cuts}
    sets = _sets(
        sample, choice.fit, {level: coverage[level] for level in SHOWN_COVERAGE if level in coverage}, held_scores
    )
    needed = {level: rankings[1].labels_needed(level) for level in SHOWN_ERRORS if level not in cuts}
    if pooled:
        needed = {level: labels and max(labels, ITEMS_FOR_QUESTION) for level, labels in needed.items()}
    return FittedGroup(
        spec, _figures(raw), _figures(held), sets, automated, needed, choice.reorder_gain, features, held.tvd
    )


def _figures(losses: Losses) -> dict[str, float]:
    """Against soft targets where there are any, since those are what the scaling is fitted on."""
    return {
        "accuracy": losses.accuracy.mean(),
        "nll": losses.soft_nll.mean(),
        "ece": ece(losses.confidence, losses.proved),
    }


def _cuts(rankings: list[risk.Ranking]) -> dict[float, float]:
    """A cut for each error level that has one. A looser level never automates less than a stricter one."""
    cuts: dict[float, float] = {}
    for level in ERROR_LEVELS:
        found = [cut for cut in (risk.safe_cut(rankings, level), *cuts.values()) if cut is not None]
        if found:
            cuts[level] = min(found)
    return cuts


def _sets(sample: Sample, fit: CrossFit, thresholds: dict[float, float], scores: Floats) -> dict[float, Sets]:
    covered = {level: (scores >= threshold).mean() for level, threshold in thresholds.items()}
    measured = sample.take(slice(_MOST_MEASURED))
    folds, sizes = folds_of(measured), dict.fromkeys(thresholds, 0)
    for block, (_, belief, top) in fit.held_out(measured.blocks(folds), folds):
        for level, threshold in thresholds.items():
            sizes[level] += conformal.members(belief, block.levels, top, threshold).sum()
    found = {}
    for level, size in sizes.items():
        # Ties, and a top option that is often right, can cover more than the level asks.
        rank = min(max(conformal.rank(level, sample.items), int(covered[level] * sample.items)), sample.items)
        low, high = betaincinv(rank, sample.items + 1 - rank, [0.05, 0.95])
        found[level] = Sets(size / len(measured), low, high)
    return found


def _baseline(sample: Sample) -> Baseline:
    """From one answer a row, as the monitor samples live traffic."""
    drawn = sample.take(first_of_each(sample.row))
    options = [sample.questions[at].options for at in drawn.question.tolist()]
    return summarise(
        {
            "confidence": drawn.raw_confidence().tolist(),
            "choice": [names[top] for names, top in zip(options, drawn.top.tolist(), strict=True)],
            "language": [sample.languages[at] for at in drawn.language.tolist()],
        },
        drawn.items,
    )
