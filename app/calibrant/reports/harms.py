"""Find harm that a true promise hides: an option, a language or a segment that fares far worse than its group."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from calibrant.evidence.columns import NO_SEGMENT
from calibrant.fitting.grouping import ITEMS_FOR_LANGUAGE
from calibrant.fitting.segments import ITEMS_FOR_SEGMENT
from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.reports.evaluation import Evaluation, Treated
from calibrant.stats.arrays import Bools, Ints, dense
from calibrant.stats.conformal import effective_items
from calibrant.wire.jsontext import dumps, plain
from calibrant.wire.labelled import OUTSIDE

# The asks that an evaluation needs. Harm is told at the first that shows it.
ASKS = (Ask(ErrorBound, 0.05), Ask(ErrorBound, 0.1), Ask(Coverage, 0.9))
# Choices. Some options always do worse than the average, so they must fail more times as often as is allowed.
_TIMES_FOR_OPTION = 3
_TIMES_FOR_PART = 1.25
_RISK = 0.05
_FEWEST_LABELS = 10
_MOST_OF_A_KIND = 3


class _Slicing(NamedTuple):
    """A way to divide a group's answers. All arrays are (n,), and `tell` words the harm at an answer's position."""

    name: str
    codes: tuple[Ints, ...]
    about: Bools
    times_allowed: float
    tell: Callable[[int, float], str]


class _Harm(NamedTuple):
    rate: float
    text: str


class HarmAudit:
    """Notes which group serves each answer, as an evaluation shows it the blocks."""

    def __init__(self, count: int) -> None:
        self._code_by_name: dict[str, int] = {}
        self._group = np.zeros(count, np.int64)

    def put(self, treated: Treated) -> None:
        if group := treated.route.group:
            self._group[treated.block.at] = self._code_by_name.setdefault(group.name, len(self._code_by_name))

    def warnings(self, evaluation: Evaluation) -> list[str]:
        """The worst few of each kind."""
        names = list(self._code_by_name)
        by_kind: dict[str, dict[tuple[int, ...], _Harm]] = {}
        for ask in ASKS:
            for slicing in _slicings(evaluation, ask):
                codes = self._group, *slicing.codes
                for at, rate in _harmed(evaluation, ask, slicing._replace(codes=codes)):
                    text = f"{names[self._group[at]]}, at {ask.kind.name} {ask.level}: {slicing.tell(at, rate)}"
                    part = tuple(int(code[at]) for code in codes)
                    by_kind.setdefault(slicing.name, {}).setdefault(part, _Harm(rate, plain(text)))
        found = []
        for harms in by_kind.values():
            worst = sorted(harms.values(), reverse=True)
            found += [harm.text for harm in worst[:_MOST_OF_A_KIND]]
            if len(worst) > _MOST_OF_A_KIND:
                found[-1] += f" {len(worst) - _MOST_OF_A_KIND:,} more fare badly in the same way."
        return found


def _slicings(evaluation: Evaluation, ask: Ask) -> Iterator[_Slicing]:
    evidence = evaluation.evidence
    outcomes = evaluation.outcomes[ask]
    top = evaluation.served.top
    automates = ask.kind.automates

    def title_at(at: int, options: Ints) -> str:
        return evidence.key_at(at).question.titles[int(options[at])]

    def missed(at: int, rate: float) -> str:
        option = evidence.key_at(at).question.options[int(evidence.gold[at])]
        truth = title_at(at, evidence.gold)
        fate = "are automated as another option" if automates else "have a set without it"
        recall = dumps({evidence.name_at(at): {option: 0.9}}).decode()
        return f'{rate:.0%} of the answers whose truth is {truth!r} {fate}. If it matters, ask for "recall": {recall}.'

    def wrongly_chosen(at: int, rate: float) -> str:
        remedy = "If that is costly, send those to a person, or ask for a lower max_error"
        return f"{rate:.0%} of the answers that are automated as {title_at(at, top)!r} are wrong. {remedy}."

    def of_part(part: str, rate: float, items: int) -> str:
        fate = f"{rate:.0%} of the automated answers are wrong" if automates else f"sets hold {1 - rate:.0%} of truths"
        return f"in {part}, {fate}. Fit on {items} or more of its labels, and it gets promises of its own."

    def in_language(at: int, rate: float) -> str:
        return of_part(f"the language {evidence.key_at(at).language}", rate, ITEMS_FOR_LANGUAGE)

    def in_segment(at: int, rate: float) -> str:
        return of_part(f"the segment {evidence.key_at(at).segment!r}", rate, ITEMS_FOR_SEGMENT)

    has_option = outcomes.made & (evidence.gold != OUTSIDE)
    yield _Slicing("missed", (evidence.question, evidence.gold), has_option, _TIMES_FOR_OPTION, missed)
    if automates:
        yield _Slicing("chosen", (evidence.question, top), outcomes.about, _TIMES_FOR_OPTION, wrongly_chosen)
    if len(evidence.catalogue.languages) > 1:
        yield _Slicing("language", (evidence.language,), outcomes.about, _TIMES_FOR_PART, in_language)
    if len(evidence.catalogue.segments) > 1:
        yield _Slicing("segment", (evidence.segment,), outcomes.about, _TIMES_FOR_PART, in_segment)


def _harmed(evaluation: Evaluation, ask: Ask, slicing: _Slicing) -> Iterator[tuple[int, float]]:
    """An answer and the rate of failures, for each slice that surely fails too often and is not its whole group."""
    evidence = evaluation.evidence
    at = np.flatnonzero(slicing.about)
    if not len(at):
        return
    group, *others = (code[at] for code in slicing.codes)
    slices = group
    for code in others:
        slices = dense(slices * (code.max() + 1) + code)
    weights = evidence.weight[at]
    rates = np.bincount(slices, weights * evaluation.outcomes[ask].failed[at]) / np.bincount(slices, weights)
    allowed = ask.kind.failure_rate(ask.level)
    # A bound on the normal tail, so that all slices together give a false warning no more often than the risk.
    z_squared = 2 * math.log(len(rates) / _RISK)
    labels = np.bincount(slices)
    fewest_to_tell = z_squared * allowed * (1 - allowed) / np.maximum(rates - allowed, 1e-9) ** 2
    could_be_sure = labels >= np.maximum(fewest_to_tell, _FEWEST_LABELS)
    in_group = np.bincount(group)
    for suspect in np.flatnonzero(could_be_sure & (rates >= slicing.times_allowed * allowed)).tolist():
        own = np.flatnonzero(slices == suspect)
        size = effective_items(evidence.item[at[own]], weights[own])
        is_sure = size >= fewest_to_tell[suspect]
        has_name = slicing.name != "segment" or evidence.segment[at[own[0]]] != NO_SEGMENT
        if is_sure and has_name and len(own) < in_group[group[own[0]]]:
            yield int(at[own[0]]), float(rates[suspect])
