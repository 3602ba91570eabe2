"""What the labels say of each group's promises. Pure: the monitor, recalibration and the simulations all call this.

Every label on the group's traffic is evidence, whichever calibration served the decision: it is judged by what this
group would have done. So evidence outlasts activations, and a late label on an earlier decision still speaks.
A group that reads text is the exception, where it has learnt the answer or the state is not at hand.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from calibrant.calibration.groups import Group
from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.columns import NO_LANE, Evidence
from calibrant.evidence.counting import Standing, settled
from calibrant.evidence.gaps import fall_in_confidence, gaps_between
from calibrant.promises.arrays import Fate, Tally
from calibrant.promises.asks import Ask
from calibrant.promises.kinds import every_topic
from calibrant.reports.evaluation import Evaluation, asks_served, by_group, can_judge, evaluate
from calibrant.reports.promises import failure_interval
from calibrant.stats import betting
from calibrant.stats.arrays import Bools, Floats, Ints
from calibrant.stats.changepoints import has_risen
from calibrant.stats.conformal import heavy_weight
from calibrant.wire.served import AUTOMATED, HELD

Verdict: TypeAlias = Literal["holding", "undecided", "failing"]

# Of each kind, the levels that are asked for most. More would only thin the risk.
_MOST_LEVELS = 4
# Three ways of counting failures share each promise's risk.
_COUNTINGS = 3


class Rate(NamedTuple):
    """How often a promise failed among `labels` that count, with a 95% interval.

    The missing labels are taken as kept for its low end, and as failed for its high end.
    """

    labels: int
    failed: float
    low: float
    high: float

    def verdict(self, allowed: float) -> Verdict:
        """Holding: a shortfall that matters is ruled out. Failing: so is the promise, beyond a fit's own error."""
        if self.low > allowed + betting.least_tolerance(allowed):
            return "failing"
        return "holding" if self.high <= allowed + betting.effect_that_matters(allowed) else "undecided"


@dataclass(frozen=True)
class PromiseCheck:
    """`tally` (n,) is over the group's answers. `failing_since` is the time of a decision, once labels show failure."""

    ask: Ask
    tally: Tally
    failing_since: float | None

    @property
    def allowed(self) -> float:
        return self.ask.kind.failure_rate(self.ask.level)

    def rate(self, evidence: Evidence, among: Bools) -> Rate | None:
        among = among & (evidence.weight > 0)
        at = among & self.tally.about
        if not at.any():
            return None
        failed = self.tally.failed[at]
        say = evidence.say[at]
        unheard = evidence.missing[at] * evidence.worth[at]
        missing_share = unheard.sum() / (say.sum() + unheard.sum())
        low, high = failure_interval(self.ask, self.tally, among, evidence.item, evidence.say)
        rate = float(np.average(failed, weights=say))
        return Rate(len(failed), rate, low * (1 - missing_share), high + (1 - high) * missing_share)


@dataclass(frozen=True)
class GroupCheck:
    """`evaluation` is of the group's labelled answers since its traffic last changed, oldest first.

    Only those that are `judged` speak for or against it.
    """

    group: Group
    evaluation: Evaluation
    judged: Bools
    promises: list[PromiseCheck]

    @property
    def evidence(self) -> Evidence:
        return self.evaluation.evidence

    @property
    def unseen(self) -> Bools:
        """Which of them the group was not fitted on, as far as is known."""
        through = self.group.history.through if self.group.history else -np.inf
        return self.judged & (self.evidence.decided_at > through)

    @property
    def failing_since(self) -> float | None:
        return min((each.failing_since for each in self.promises if each.failing_since is not None), default=None)


def check(
    evidence: Evidence, calibrator: Calibrator, *, calibration: int | None = None, older_labels: int = 0
) -> Iterator[GroupCheck]:
    """`evidence` is oldest first, and `older_labels` came before it. `calibration` is the calibrator's id."""
    for group, own in by_group(settled(evidence), calibrator):
        if group.history and group.history.changed_at:
            own = own.only(own.decided_at >= group.history.changed_at)
        if not own:
            continue
        if group.segment:
            own = own.with_own_turns()
        asks = _asks(group, own)
        evaluation = evaluate(own, lambda _: calibrator, asks)
        judged = can_judge(own, group)
        sharing = _Sharing(len(calibrator.groups), len(asks), older_labels)
        fell_at = fall_in_confidence(own)
        promises = []
        for ask in asks:
            tally = _tally(evaluation, judged, ask, calibration)
            if ask.kind.is_about_option:
                failing_since = _option_failing_since(own, judged, tally, _tolerated(group, ask), sharing)
            else:
                failing_since = _failing_since(own, judged, tally, _tolerated(group, ask), sharing)
                if fell_at and failing_since is None and _fails_after_fall(own, judged, tally, ask, fell_at):
                    failing_since = fell_at
            promises.append(PromiseCheck(ask, tally, failing_since))
        yield GroupCheck(group, evaluation, judged, promises)


def fate_as_served(evidence: Evidence) -> Fate:
    """An answer that the audit held back counts as automated."""
    return Fate(
        top=evidence.served_top,
        gold=evidence.gold,
        in_set=evidence.treated(lambda treatment: treatment.in_set, np.bool_),
        automated=evidence.treated(lambda treatment: bool(treatment.automate), np.bool_),
    )


def _asks(group: Group, evidence: Evidence) -> list[Ask]:
    """The fitted levels that the group's traffic asks for, or is watched at where it asks for none."""
    wanted = {topic: Counter[float]() for topic in every_topic()}
    for ask, count in asks_served(evidence).items():
        if threshold := group.threshold_for(ask):
            wanted.setdefault(ask.topic, Counter())[threshold.level] += count
    for (kind, _), levels in wanted.items():
        usual = group.threshold_for(Ask(kind, kind.usual_level)) if kind.usual_level else None
        if usual and (others := len(evidence) - levels.total()):
            levels[usual.level] += others
    return [
        Ask(kind, level, option)
        for (kind, option), levels in wanted.items()
        for level in sorted(dict(levels.most_common(_MOST_LEVELS)))
    ]


def _tally(evaluation: Evaluation, judged: Bools, ask: Ask, calibration: int | None) -> Tally:
    """As it was served, where this calibration made the promise; else as it would have been.

    Answers that are not judged are as another calibration served them, which shows the usual rate of failures.
    """
    evidence = evaluation.evidence
    as_served = ask.judge(fate_as_served(evidence))
    would_be = evaluation.outcomes[ask]
    was_made = ((evidence.calibration == calibration) | ~judged) & (evidence.promised(ask.topic.key) == ask.level)
    return Tally(
        about=np.where(was_made, as_served.about, would_be.about & judged),
        failed=np.where(was_made, as_served.failed, would_be.failed & judged),
    )


def _tolerated(group: Group, ask: Ask) -> float:
    promise = group.promise(ask.kind, ask.option)
    return betting.tolerated_rate(ask.kind.failure_rate(ask.level), promise.rests_on(group.items))


class _Sharing(NamedTuple):
    """What the risk of a false alarm is spread over."""

    groups: int
    promises: int
    older_labels: int


class _Counting(NamedTuple):
    """Failures and answers, at these places in the evidence, that cannot overstate the rate on average.

    Where the answers are weighted labels, `heavy_answer` is the most that one might weigh.
    """

    at: Ints
    failures: Floats
    answers: Floats
    heavy_answer: float | None = None

    def only(self, wanted: Bools) -> "_Counting":
        """`wanted` is over the whole evidence."""
        is_kept = wanted[self.at]
        return _Counting(self.at[is_kept], self.failures[is_kept], self.answers[is_kept], self.heavy_answer)

    def start_of_failure(self, evidence: Evidence, tolerated: float, sharing: _Sharing) -> int | None:
        tests = _COUNTINGS * sharing.promises * sharing.groups
        items = evidence.item[self.at]
        start = betting.start_of_failure(
            self.failures, self.answers, items, tolerated, tests, sharing.older_labels, self.heavy_answer
        )
        return None if start is None else int(self.at[start])

    def exceeds(self, evidence: Evidence, tolerated: float) -> bool:
        return betting.exceeds(self.failures, self.answers, evidence.item[self.at], tolerated)


def _failing_since(
    evidence: Evidence, judged: Bools, tally: Tally, tolerated: float, sharing: _Sharing
) -> float | None:
    """A promise fails when failures surely pass what it allows, or have surely risen and pass it since."""
    of_all_answers = _against_all_answers(evidence, tally)
    countings = [_in_samples(evidence, tally), *of_all_answers]
    own_sharing = sharing if judged[0] else sharing._replace(older_labels=0)
    starts = [counting.only(judged).start_of_failure(evidence, tolerated, own_sharing) for counting in countings]
    if of_all_answers:
        heard = of_all_answers[0]
        items = evidence.item[heard.at]
        rise = betting.start_of_rise(heard.failures, heard.answers, items, sharing.groups, sharing.older_labels)
        if rise is not None:
            since_rise = judged & (np.arange(len(evidence)) >= heard.at[rise])
            if any(counting.only(since_rise).exceeds(evidence, tolerated) for counting in of_all_answers):
                starts.append(int(heard.at[rise]))
    return min((float(evidence.decided_at[start]) for start in starts if start is not None), default=None)


def _option_failing_since(
    evidence: Evidence, judged: Bools, tally: Tally, tolerated: float, sharing: _Sharing
) -> float | None:
    """Nobody knows how many unlabelled answers had the option for their truth, so only labels that count can speak."""
    countings = [_in_samples(evidence, tally)]
    outcomes = np.flatnonzero(evidence.standing == Standing.OUTCOME)
    if len(outcomes):
        weight = evidence.weight[outcomes]
        # A missing label is taken to have kept the promise.
        answers = tally.about[outcomes] * (weight + evidence.missing[outcomes])
        countings.append(_Counting(outcomes, tally.failed[outcomes] * weight, answers, heavy_weight(weight)))
    own = [counting.only(judged & tally.about) for counting in countings]
    starts = [counting.start_of_failure(evidence, tolerated, sharing) for counting in own]
    return min((float(evidence.decided_at[start]) for start in starts if start is not None), default=None)


def _fails_after_fall(evidence: Evidence, judged: Bools, tally: Tally, ask: Ask, fell_at: float) -> bool:
    """Once the traffic has surely changed, it is enough that failures have risen and seem to pass what is allowed."""
    heard, weighted = _against_all_answers(evidence, tally)
    is_later = evidence.decided_at >= fell_at
    later = weighted.only(judged & is_later)
    seems_to_fail = later.failures.sum() > ask.kind.failure_rate(ask.level) * later.answers.sum()
    return bool(seems_to_fail) and has_risen(heard.failures, heard.answers, is_later[heard.at])


def _in_samples(evidence: Evidence, tally: Tally) -> _Counting:
    in_sample = Standing.AUDIT, Standing.DECLARED, Standing.UNCHECKED_IN_SAMPLE
    sampled = np.flatnonzero(np.isin(evidence.standing, in_sample))
    unheard = evidence.missing[sampled] / np.maximum(evidence.weight[sampled], 1)
    return _Counting(sampled, tally.failed[sampled].astype(np.float64), tally.about[sampled] * (1 + unheard))


def _against_all_answers(evidence: Evidence, tally: Tally) -> list[_Counting]:
    """The failures that were heard of against all answers, labelled or not: first as they are, then with weights.

    Labels that are late, or skipped, or mere echoes can only lower these, so they need no complete stretch.
    """
    if evidence.draws is None:
        return []
    numbered = np.flatnonzero(evidence.draws.lane != NO_LANE)
    draws = evidence.draws.take(numbered)
    answers = gaps_between(draws).skipped.sum(axis=1) + tally.about[numbered].astype(np.float64)
    failed = tally.failed[numbered].astype(np.float64)
    # A held answer stands for the automated ones, whose own labels are then left out.
    weight = np.where(draws.lane == AUTOMATED, 0.0, 1.0)
    weight[draws.lane == HELD] = 1 / draws.audit_rate[draws.lane == HELD]
    return [_Counting(numbered, failed, answers), _Counting(numbered, failed * weight, answers)]
