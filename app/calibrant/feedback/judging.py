"""Should a newly fitted group replace whatever serves its traffic now?"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from calibrant.calibration.groups import Group
from calibrant.calibration.lookup import Calibrator
from calibrant.feedback.traffic import Traffic
from calibrant.fitting.group import FittedGroup
from calibrant.promises.asks import Ask, every_ask
from calibrant.reports.comparison import SETS, Part
from calibrant.reports.evaluation import Evaluation, Treated, evaluate, judged_by, positions_by_group
from calibrant.stats.arrays import Bools, Floats, mean_and_error

# Choices of what matters. A share of the traffic under the first is strays, or a change in automation that is noise.
_SMALLEST_SHARE = 0.01
_SMALLER_SETS = 0.97
# The standard errors of a one-sided test that matches a 95% interval.
_STANDARD_ERRORS = 1.96
# Those by which sets must fall short to be widened. A choice, set low since wider sets cost little.
_STANDARD_ERRORS_SHORT = 1
# A group on less than this share of the old one's items could look better only by luck.
_LEAST_ITEMS = 0.5
# A choice: so many times the items outweigh a first small fit on a model's own traffic.
_MANY_MORE = 2


class Judgement(NamedTuple):
    """`why` follows the group's name in a sentence."""

    better: bool
    why: str


class Contest:
    """The old and the new on the new group's evidence. The new is held out; the old may have seen some of it.

    An old group that read text knows its own examples by heart, so those have no `say`. `old_groups` are those of the
    evidence, and `served_now` those of recent traffic, which may have no labels.
    """

    def __init__(self, fitted: FittedGroup, active: Calibrator, traffic: Traffic) -> None:
        evidence = fitted.evidence
        self.evidence = evidence
        self.say = evidence.say * judged_by(evidence, active)
        self.is_reasked = bool(fitted.spec.history and fitted.spec.history.reasked_from)
        self.new_groups = fitted.groups
        self.old_groups = {}
        self.unseen = self.say > 0
        for group, at in positions_by_group(evidence, active):
            self.old_groups[group.name] = group
            self.unseen[at] &= evidence.decided_at[at] > (group.history.through if group.history else -np.inf)
        usual = every_ask(lambda kind: (kind.usual_level,) if kind.usual_level else ())
        families = {key.family for key in evidence.distinct_traffic()}
        self.asks = traffic.asks_of(families) or usual
        self.served_now = traffic.groups_serving(families, active)
        measured = list(dict.fromkeys([*self.asks, SETS]))
        beside = [ask for ask in self.asks if ask.kind.is_about_option]
        self.old = evaluate(evidence, lambda _: active, measured, beside=beside)
        self.new = Evaluation.empty(evidence, measured, beside)
        for block, route, calibrated in fitted.routed(fitted.scalings.held_out()):
            self.new.put(Treated(block, active, fitted.spec.model, route, calibrated))
        rest_groups = {active.route(key._replace(segment=None)).group for key in evidence.distinct_traffic()}
        self.old_rests = [group for group in rest_groups if group]
        self.new_items = _items_of(self.new_groups.values())
        self.old_items = _items_of(self.old_groups.values())

    @property
    def lacks_states(self) -> bool:
        """Whether an old group reads text that no job could learn again."""
        return any(group.reads_text for group in self.old_groups.values()) and not self.evidence.has_words.any()

    @property
    def gains_own_thresholds(self) -> bool:
        """Whether a segment does, or a rest that had to borrow them."""
        had_own = {None, *(segment for group in self.old_rests for segment in group.other_segments)}
        rest_gains = any(group.is_borrowed for group in self.old_rests) and not self.new_groups[None].is_borrowed
        return rest_gains or not self.new_groups.keys() <= had_own

    def mean(self, values: Floats | Bools) -> float:
        return float(np.average(values, weights=self.say))

    def on_unseen(self) -> Part:
        return Part(self.old, self.new, self.unseen)


def judge(contest: Contest, false_groups: Collection[str]) -> Judgement:
    """`false_groups` are the names of the old groups whose promises no longer hold."""
    if lapsed := contest.old_groups.keys() & false_groups:
        remark = ", without its text (--log-state keeps that)" if contest.lacks_states else ""
        return Judgement(True, f"replaces the promise that no longer holds in {min(lapsed)}{remark}")
    if unlabelled := _unlabelled_segments(contest):
        return Judgement(False, f"would lose the promises of {min(unlabelled)}, which has no recent labels")
    has_enough_labels = contest.new_items >= _LEAST_ITEMS * contest.old_items
    if contest.old_groups and has_enough_labels and contest.gains_own_thresholds:
        # Whatever it costs: their errors may have been hidden in an average until now.
        return Judgement(True, "gives more of its segments promises of their own")
    if contest.old_groups and contest.is_reasked and contest.new_items >= _MANY_MORE * contest.old_items:
        # They are older than what the old group was fitted on, so they may not judge it.
        return Judgement(True, f"rests on {contest.new_items:,} items in place of {contest.old_items:,}")
    if not contest.say.any():
        return Judgement(False, "has no new labels to be compared on")
    made = {ask: _made(contest, ask) for ask in contest.asks}
    for ask, change in made.items():
        if change < -_SMALLEST_SHARE:
            return Judgement(False, f"would lose {_named(ask)}")
    for ask, change in made.items():
        if change > _SMALLEST_SHARE:
            return Judgement(True, f"gains {_named(ask)}")
    if not contest.old_groups:
        return Judgement(True, "had no calibration")
    if not has_enough_labels:
        return Judgement(False, "has too few recent labels")
    return _on_coverage(contest) or _on_automation(contest) or _on_sets(contest) or _on_log_loss(contest)


def _unlabelled_segments(contest: Contest) -> list[str]:
    """The old groups of segments in use, whose thresholds cannot be carried over to a new scaling."""
    return [
        old.name
        for old in contest.served_now
        if old.segment and old.name not in contest.old_groups and any(each.thresholds for each in old.promises.values())
    ]


def _items_of(groups: Iterable[Group]) -> int:
    """Those of the largest, with its segments'."""
    listed = list(groups)
    largest = max((group.items for group in listed if not (group.segment or group.is_borrowed)), default=0)
    return largest + sum(group.items for group in listed if group.segment)


def _named(ask: Ask) -> str:
    return f"{ask.kind.words.benefit} at {ask.level}"


def _made(contest: Contest, ask: Ask) -> float:
    """The change in the share of answers that get the promise."""
    return contest.mean(contest.new.outcomes[ask].made) - contest.mean(contest.old.outcomes[ask].made)


def _on_coverage(contest: Contest) -> Judgement | None:
    """Sets that seem to fall short of late give way to wider ones, long before they are shown to fail."""
    if contest.lacks_states:
        return None
    for ask in contest.asks:
        among = contest.unseen & contest.old.outcomes[ask].about
        if ask.kind.automates or not among.any():
            continue
        evidence = contest.evidence.only(among)
        old = contest.old.outcomes[ask].failed[among].astype(np.float64)
        new = contest.new.outcomes[ask].failed[among]
        failed, error = mean_and_error(old, evidence.item, evidence.say)
        if (
            failed - _STANDARD_ERRORS_SHORT * error > ask.kind.failure_rate(ask.level)
            and evidence.say @ (old - new) > 0
        ):
            return Judgement(True, f"widens sets that have lately held the truth {1 - failed:.0%} of the time")
    return None


def _on_automation(contest: Contest) -> Judgement | None:
    shares = [
        (contest.mean(contest.old.outcomes[ask].about), contest.mean(contest.new.outcomes[ask].about))
        for ask in contest.asks
        if ask.kind.automates
    ]
    for old, new in shares:
        if new < old - _SMALLEST_SHARE:
            return Judgement(False, f"would automate {new:.0%} in place of {old:.0%}")
    for old, new in shares:
        if new > old + _SMALLEST_SHARE:
            return Judgement(True, f"automates {new:.0%} in place of {old:.0%}")
    return None


def _on_sets(contest: Contest) -> Judgement | None:
    """Smaller sets count only if they hold the truth as often, or else the luckiest threshold would always win."""
    for ask in contest.asks:
        if ask.kind.automates:
            continue
        old = contest.old.outcomes[ask]
        new = contest.new.outcomes[ask]
        old_size = contest.mean(old.set_size.astype(np.float64))
        new_size = contest.mean(new.set_size.astype(np.float64))
        has_more_labels = contest.new_items >= contest.old_items
        fails_no_more = contest.mean(new.failed) <= contest.mean(old.failed)
        if new_size < _SMALLER_SETS * old_size and (has_more_labels or fails_no_more):
            return Judgement(True, f"gives sets of {new_size:.2f} in place of {old_size:.2f}")
    return None


def _on_log_loss(contest: Contest) -> Judgement:
    gains = contest.old.served.losses.soft_nll - contest.new.served.losses.soft_nll
    gain, error = mean_and_error(gains, contest.evidence.item, contest.say)
    if gain > _STANDARD_ERRORS * error:
        return Judgement(True, f"has a log loss that is {gain:.3f} lower")
    return Judgement(False, f"does as well as before on {contest.evidence.items:,} items")
