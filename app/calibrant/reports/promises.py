"""How promises did against the labels."""

import numpy as np

from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.reports.evaluation import Evaluation, Outcomes
from calibrant.reports.figures import Automated, Covered, LevelCovered, OptionCovered, PromiseKept
from calibrant.stats.arrays import Ints, positions_by
from calibrant.stats.metrics import wilson
from calibrant.wire.jsontext import plain


def promises_kept(evaluation: Evaluation) -> list[PromiseKept]:
    """For every ask that binds any answer."""
    return [
        PromiseKept(
            promise=ask.kind.name,
            level=ask.level,
            n=int(outcomes.about.sum()),
            share=outcomes.about.mean(),
            allowed=ask.kind.failure_rate(ask.level),
            failed=outcomes.failed[outcomes.about].mean(),
            interval=wilson(outcomes.failed[outcomes.about], evaluation.evidence.item[outcomes.about]),
        )
        for ask, outcomes in evaluation.outcomes.items()
        if outcomes.about.any()
    ]


def automated(kept: list[PromiseKept]) -> list[Automated]:
    return [
        Automated(level=each.level, n=each.n, share=each.share, error=each.failed, interval=each.interval)
        for each in kept
        if each.promise == ErrorBound.name
    ]


def sets(evaluation: Evaluation, options: tuple[str, ...] | None) -> list[LevelCovered]:
    """`options` are those of the one question, if there is just one."""
    items = evaluation.evidence.item
    gold = evaluation.evidence.gold
    found = []
    for ask, outcomes in evaluation.outcomes.items():
        if ask.kind is not Coverage or not outcomes.made.any():
            continue
        with_set = np.flatnonzero(outcomes.made)
        by_option = []
        if options:
            for part in positions_by(gold[with_set]):
                at = with_set[part]
                covered = _covered(outcomes, items, at)
                by_option.append(OptionCovered(option=plain(options[gold[at[0]]]), **dict(covered)))
        by_option.sort(key=lambda option: option.coverage)
        found.append(LevelCovered(level=ask.level, by_option=by_option, **dict(_covered(outcomes, items, with_set))))
    return found


def _covered(outcomes: Outcomes, items: Ints, at: Ints) -> Covered:
    covered = ~outcomes.failed[at]
    size = outcomes.set_size[at].mean()
    return Covered(n=len(at), coverage=covered.mean(), interval=wilson(covered, items[at]), size=size)
