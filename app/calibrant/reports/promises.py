"""How sets, automation and trust buckets did against the labels."""

import math
from typing import get_args

import numpy as np

from calibrant.reports.evaluation import ERROR_LEVELS, LEVELS, Evaluation
from calibrant.reports.figures import (
    Automated,
    Automation,
    Bucket,
    Covered,
    Decile,
    LevelCovered,
    OptionCovered,
    RecallRule,
    TrustFigures,
)
from calibrant.stats.arrays import Bools, Floats, Ints, dense, positions_by
from calibrant.stats.metrics import error_curve, wilson
from calibrant.wire.jsontext import plain
from calibrant.wire.served import Trust

_CURVE_POINTS = 60


def sets(evaluation: Evaluation, options: tuple[str, ...] | None) -> list[LevelCovered]:
    """`options` are those of the one question, if there is just one."""
    found = []
    for column, level in enumerate(LEVELS):
        has_set = ~np.isnan(evaluation.sizes[:, column])
        if not has_set.any():
            continue
        covered = evaluation.score[has_set] >= evaluation.thresholds[has_set, column]
        sizes, gold = evaluation.sizes[has_set, column], evaluation.sample.gold[has_set]
        items = evaluation.sample.item[has_set]
        by_option = [
            OptionCovered(option=plain(options[gold[at[0]]]), **dict(_covered(covered[at], sizes[at], items[at])))
            for at in positions_by(gold)
            if options
        ]
        by_option.sort(key=lambda each: each.coverage)
        found.append(LevelCovered(level=level, by_option=by_option, **dict(_covered(covered, sizes, items))))
    return found


def automated(evaluation: Evaluation) -> list[Automated]:
    """What `max_error` automates, and how much of that is wrong."""
    losses, found = evaluation.served.losses, []
    for level, cuts in zip(ERROR_LEVELS, evaluation.cuts.T, strict=True):
        if (taken := losses.confidence >= cuts).any():
            wrong = 1 - losses.accuracy[taken]
            interval = wilson(wrong, evaluation.sample.item[taken])
            found.append(
                Automated(level=level, n=len(wrong), share=taken.mean(), error=wrong.mean(), interval=interval)
            )
    return found


def automation(evaluation: Evaluation) -> list[Automation]:
    """Error against the share automated, at thresholds that really exist."""
    if not len(evaluation):
        return []
    losses = evaluation.served.losses
    thresholds, shares, errors = error_curve(losses.confidence, losses.accuracy)
    points = np.unique(np.searchsorted(shares, np.linspace(0, 1, _CURVE_POINTS + 1)[1:] - 1e-12))
    return [Automation(threshold=thresholds[at], automated=shares[at], error=errors[at]) for at in points]


def recall_rule(evaluation: Evaluation, target: float) -> RecallRule | None:
    """For nouls. The halves are split by item."""
    stated, yes = evaluation.served.stated, evaluation.served.happened > 0
    choosing = dense(evaluation.sample.item) % 2 == 0
    falling = np.sort(stated[choosing & yes])[::-1]
    if not len(falling) or choosing.all():
        return None
    threshold = falling[math.ceil(target * len(falling) - 1e-9) - 1]
    flagged, yes = stated[~choosing] >= threshold - 1e-12, yes[~choosing]
    catches = int((flagged & yes).sum())
    return RecallRule(
        target=target,
        threshold=threshold,
        n=len(yes),
        catches=catches,
        misses=int(yes.sum()) - catches,
        false_alarms=int(flagged.sum()) - catches,
        precision=catches / flagged.sum() if flagged.any() else None,
        recall=catches / yes.sum() if yes.any() else None,
    )


def trust(evaluation: Evaluation, grade: float | None) -> TrustFigures | None:
    known = ~np.isnan(evaluation.expected_error)
    if grade is None or not known.any():
        return None
    predicted, observed = evaluation.expected_error[known], evaluation.served.losses.tvd[known]
    good = {name: observed[evaluation.bucket[known] == name] <= grade for name in get_args(Trust)}
    return TrustFigures(
        decision_grade=grade,
        pearson=np.corrcoef(predicted, observed)[0, 1] if predicted.std() * observed.std() > 1e-12 else None,
        buckets=[
            Bucket(
                trust=name,
                n=len(each),
                share=len(each) / len(observed),
                decision_grade=each.mean(),
                interval=wilson(each, evaluation.sample.item[evaluation.bucket == name]),
            )
            for name, each in good.items()
            if len(each)
        ],
        deciles=[
            Decile(n=len(at), predicted=predicted[at].mean(), observed=observed[at].mean())
            for at in np.array_split(np.argsort(predicted, kind="stable"), min(10, len(predicted)))
        ],
    )


def _covered(covered: Bools, sizes: Floats, items: Ints) -> Covered:
    return Covered(n=len(sizes), coverage=covered.mean(), interval=wilson(covered, items), size=sizes.mean())
