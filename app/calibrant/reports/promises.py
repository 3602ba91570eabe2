"""How promises did against the labels."""

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.promises.arrays import Tally
from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.reports.evaluation import Evaluation, Outcomes
from calibrant.reports.figures import (
    Automated,
    Covered,
    Interval,
    LevelCovered,
    NotPromised,
    OptionCovered,
    PromiseKept,
)
from calibrant.stats.arrays import Bools, Floats, Ints, positions_by
from calibrant.stats.conformal import effective_items, heavy_weight
from calibrant.stats.metrics import wilson, wilson_on
from calibrant.wire.jsontext import plain
from calibrant.wire.labelled import label_of, title_of
from calibrant.wire.questions import Question
from calibrant.wire.served import AUTOMATED


def failure_interval(ask: Ask, tally: Tally, among: Bools, items: Ints, weights: Floats) -> Interval:
    """95%, for the share that failed. All are (n,), and the promise is about some of those that it is `among`.

    An option's misses may lie among answers that are so seldom labelled that none has been seen.
    """
    at = among & tally.about
    low, high = wilson(tally.failed[at], items[at], weights[at])
    if ask.kind.is_about_option:
        size = effective_items(items[at], weights[at], heavy_weight(weights[among]))
        high = max(high, wilson_on(np.average(tally.failed[at], weights=weights[at]), size)[1])
    return low, high


def is_audit_too_thin(ask: Ask, about: Bools, among: Bools, evidence: Evidence) -> bool:
    """Whether answers are automated, and the labels `among` these could not tell if an option's misses had doubled."""
    draws = evidence.draws
    if not ask.kind.is_about_option or draws is None or not draws.before[:, AUTOMATED].any():
        return False
    at = among & about
    if not at.any():
        return True
    say = evidence.say
    size = effective_items(evidence.item[at], say[at], heavy_weight(say[among]))
    allowed = ask.kind.failure_rate(ask.level)
    return wilson_on(allowed, size)[1] > 2 * allowed


def thin_audit_warning(group: str, option: str) -> str:
    return (
        f"The audit is too thin to check the recall of {option!r} in {group}: its misses lie among the automated "
        "answers, and too few of those are labelled. Raise --audit-rate."
    )


def promises_kept(evaluation: Evaluation, question: Question | None) -> list[PromiseKept]:
    """For every ask that binds any answer. `question` is given if there is just one."""
    evidence = evaluation.evidence
    # An answer from before any calibration had no chance of a promise.
    could_have_one = (evidence.calibration > 0) | (not evidence.calibration.any())
    kept = []
    for ask, outcomes in evaluation.outcomes.items():
        about = outcomes.about
        if about.any():
            figures = PromiseKept(
                promise=ask.kind.name,
                option=plain(question.options[ask.option]) if question and ask.option is not None else None,
                title=plain(question.titles[ask.option]) if question and ask.option is not None else None,
                level=ask.level,
                n=int(about.sum()),
                share=np.average(about, weights=evidence.weight * could_have_one),
                allowed=ask.kind.failure_rate(ask.level),
                failed=np.average(outcomes.failed[about], weights=evidence.weight[about]),
                interval=failure_interval(ask, outcomes.tally, outcomes.made, evidence.item, evidence.weight),
            )
            kept.append(figures)
    return kept


def not_promised(evaluation: Evaluation) -> list[NotPromised]:
    return [
        NotPromised(promise=ask.kind.name, level=ask.level)
        for ask, outcomes in evaluation.outcomes.items()
        if ask.option is None and not outcomes.about.any()
    ]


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
                option, title = (plain(name_of(question, gold[at[0]])) for name_of in (label_of, title_of))
                by_option.append(OptionCovered(option=option, title=title, **dict(covered)))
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
