"""How promises did against the labels."""

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.reports.evaluation import Evaluation, Outcomes
from calibrant.reports.figures import Automated, Covered, LevelCovered, OptionCovered, PromiseKept
from calibrant.stats.arrays import Ints, positions_by
from calibrant.stats.metrics import wilson
from calibrant.wire.jsontext import plain
from calibrant.wire.labelled import label_of
from calibrant.wire.questions import Question


def promises_kept(evaluation: Evaluation) -> list[PromiseKept]:
    """For every ask that binds any answer."""
    evidence = evaluation.evidence
    kept = []
    for ask, outcomes in evaluation.outcomes.items():
        about = outcomes.about
        if about.any():
            figures = PromiseKept(
                promise=ask.kind.name,
                level=ask.level,
                n=int(about.sum()),
                share=np.average(about, weights=evidence.weight),
                allowed=ask.kind.failure_rate(ask.level),
                failed=np.average(outcomes.failed[about], weights=evidence.weight[about]),
                interval=wilson(outcomes.failed[about], evidence.item[about], evidence.weight[about]),
            )
            kept.append(figures)
    return kept


def automated(kept: list[PromiseKept]) -> list[Automated]:
    return [
        Automated(level=each.level, n=each.n, share=each.share, error=each.failed, interval=each.interval)
        for each in kept
        if each.promise == ErrorBound.name
    ]


def sets(evaluation: Evaluation, question: Question | None) -> list[LevelCovered]:
    """`question` is given if there is just one."""
    evidence = evaluation.evidence
    gold = evidence.gold
    found = []
    for ask, outcomes in evaluation.outcomes.items():
        if ask.kind is not Coverage or not outcomes.made.any():
            continue
        with_set = np.flatnonzero(outcomes.made)
        by_option = []
        if question:
            for part in positions_by(gold[with_set]):
                at = with_set[part]
                covered = _covered(outcomes, evidence, at)
                by_option.append(OptionCovered(option=plain(label_of(question, gold[at[0]])), **dict(covered)))
        by_option.sort(key=lambda option: option.coverage)
        found.append(LevelCovered(level=ask.level, by_option=by_option, **dict(_covered(outcomes, evidence, with_set))))
    return found


def _covered(outcomes: Outcomes, evidence: Evidence, at: Ints) -> Covered:
    covered = ~outcomes.failed[at]
    weights = evidence.weight[at]
    return Covered(
        n=len(at),
        coverage=np.average(covered, weights=weights),
        interval=wilson(covered, evidence.item[at], weights),
        size=np.average(outcomes.set_size[at], weights=weights),
    )
