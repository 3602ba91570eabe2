"""The ways in which labels come to stand for all traffic. Each reads one series of answers (n,), oldest first.

A series is one family of traffic or a busy segment of it, or else all those that are too rare to be judged alone.
"""

from typing import NamedTuple

import numpy as np

from calibrant.evidence.columns import Draws
from calibrant.evidence.gaps import LONG_GAP, Gaps, around, gaps_between, leading, trailing
from calibrant.stats.arrays import Bools, Floats, Ints
from calibrant.wire.served import AUTOMATED, DRAWN, HANDLED, HELD, LANES

# A stretch is up to this many labels in a row, and needs this many to be judged. Choices: long enough that the share
# missing is known to a few points, and short enough that one day of a small helpdesk fills it.
STRETCH = 100
FEWEST_JUDGED = 20
# A stretch is complete when at most the first share of its labels is missing. Up to the second share may be, if the
# wrong answers heard of are at least half as many: those then show what the missing ones, taken as wrong, are like.
_NEARLY_NONE = 0.05
_MOST_MISSING = 1 / 3
MISSING_FOR_EACH_WRONG = 2
# Labels on either side from which the share automated is read. Few, so that a stretch's worth changes with it.
_WORTH_REACH = 40
# A declared sample is not believed if four labels in five contradict the model, as corrections do; or if its mean raw
# confidence, in hundredths, is off that of the answers between by this many standard errors and this many points.
_NEARLY_ALL_WRONG = 0.8
_SURE_SKEW = 3.5
_SMALLEST_SKEW = 3
_SAMPLE_STRETCH = 300
_TO_PEOPLE = [HANDLED, DRAWN, HELD]


class Weighing(NamedTuple):
    """Which answers count, and as in Evidence their `weight` and `worth`.

    `missing` and `missing_held` are the weights of the unlabelled answers just before each that were due a label.
    """

    counts: Bools
    weight: Floats
    worth: Floats
    missing: Floats
    missing_held: Floats


class Chances(NamedTuple):
    """Of answers that reached people: `weight` and `worth` as in Evidence, and which lie where nothing was audited.

    `skipped` (n, lanes) counts the unlabelled answers before each, pauses aside. `for_each_held` is 1 / audit rate.
    """

    weight: Floats
    worth: Floats
    is_blind: Bools
    gaps: Gaps
    skipped: Ints
    for_each_held: Floats


def chances(draws: Draws) -> Chances:
    gaps = gaps_between(draws)
    skipped = gaps.skipped * ~gaps.pauses(_TO_PEOPLE)[:, None]
    is_held = draws.lane == HELD
    for_each_held = 1 / np.where(draws.audit_rate > 0, draws.audit_rate, 1)
    to_people = skipped[:, HANDLED] + skipped[:, DRAWN] + ~is_held
    by_machine = skipped[:, AUTOMATED] + skipped[:, HELD] + is_held
    answers = to_people + by_machine
    squared_weights = to_people + by_machine * for_each_held
    # Kish's effective size for each answer of the traffic, on whichever side of this answer it is lower.
    worth = np.minimum(
        trailing(answers, _WORTH_REACH) / trailing(squared_weights, _WORTH_REACH),
        leading(answers, _WORTH_REACH) / leading(squared_weights, _WORTH_REACH),
    )
    never_audited = (draws.audit_rate == 0) & (skipped[:, AUTOMATED] > 0)
    return Chances(
        weight=np.where(is_held, for_each_held, 1.0),
        worth=worth,
        is_blind=trailing(never_audited, STRETCH) > 0,
        gaps=gaps,
        skipped=skipped,
        for_each_held=for_each_held,
    )


def outcomes(draws: Draws, wrong: Bools) -> Weighing:
    """People label what reaches them: all that is not automated, and the automated answers that the audit held."""
    found = chances(draws)
    skipped = found.skipped
    # Nothing is known of automated answers that had no chance of an audit, or whose audits go unlabelled.
    audits_ignored = trailing(skipped[:, HELD], STRETCH) > trailing(draws.lane == HELD, STRETCH) + 1
    return Weighing(
        counts=_complete(found.gaps, _TO_PEOPLE, wrong, spoilt=found.is_blind | audits_ignored),
        weight=found.weight,
        worth=found.worth,
        missing=(skipped[:, HANDLED] + skipped[:, DRAWN]).astype(np.float64),
        missing_held=skipped[:, HELD] * found.for_each_held,
    )


def audit(draws: Draws, wrong: Bools) -> Weighing:
    """Only the audit sample is labelled."""
    gaps = gaps_between(draws)
    due = [DRAWN, HELD]
    skipped = gaps.skipped[:, due].sum(axis=1) * ~gaps.pauses(due)
    weight = 1 / draws.audit_rate
    return Weighing(
        counts=_complete(gaps, due, wrong, spoilt=np.zeros_like(wrong)),
        weight=weight,
        worth=around(np.ones(len(weight)), _WORTH_REACH) / around(weight, _WORTH_REACH),
        missing=skipped * weight,
        missing_held=np.zeros(len(weight)),
    )


def declared(draws: Draws, wrong: Bools, lanes: list[int]) -> Bools:
    """Which labels can be believed to be a random part of the answers in these lanes.

    Not those that are most of them: there, what is missing is late or was skipped, and one of the other designs judges.
    """
    gaps = gaps_between(draws)
    is_pause = gaps.pauses(lanes)
    skipped = gaps.skipped[:, lanes].sum(axis=1) * ~is_pause
    labels = around(~gaps.opens, STRETCH // 2)
    unlabelled = around(skipped, STRETCH // 2)
    is_most = (unlabelled > 0) & (unlabelled <= _MOST_MISSING * (unlabelled + labels))
    are_corrections = (unlabelled > 0) & (around(wrong, STRETCH // 2) >= _NEARLY_ALL_WRONG * labels)
    doubted = (labels >= FEWEST_JUDGED) & (is_most | are_corrections)
    if len(lanes) == len(LANES):
        doubted |= _skewed(draws, skipped.astype(np.float64), gaps.points * (skipped > 0))
    else:
        # A reviewer may stop anywhere in the queue, but one who passes over answers is picking among them.
        passed_over = around(skipped * (skipped <= LONG_GAP), STRETCH // 2)
        doubted |= (labels >= FEWEST_JUDGED) & (passed_over > _NEARLY_NONE * (passed_over + labels))
    believed: Bools = ~doubted
    return believed


def _complete(gaps: Gaps, due: list[int], wrong: Bools, spoilt: Bools) -> Bools:
    """Which answers lie in some complete stretch. `spoilt` rules out the stretch that ends at an answer."""
    skipped = gaps.skipped[:, due].sum(axis=1)
    is_pause = gaps.pauses(due)
    # A pause counts as one label missing. A longer gap among sparse labels must not spoil the dense ones beside it.
    missing = trailing(np.where(is_pause, 1, np.minimum(skipped, LONG_GAP)), STRETCH)
    labels = trailing(~gaps.opens, STRETCH)
    share = missing / np.maximum(missing + labels, 1)
    is_explained = (share <= _MOST_MISSING) & (missing <= MISSING_FOR_EACH_WRONG * trailing(wrong, STRETCH))
    ends_complete = (labels >= FEWEST_JUDGED) & ((share <= _NEARLY_NONE) | is_explained) & ~spoilt
    stands_alone = (skipped > LONG_GAP) & ~is_pause
    complete: Bools = (leading(ends_complete, STRETCH) > 0) & ~stands_alone
    return complete


def _skewed(draws: Draws, skipped: Floats, skipped_points: Floats) -> Bools:
    """Which labels lie in a stretch whose confidence differs from that of the unlabelled answers among it."""
    labels = trailing(np.ones(len(skipped)), _SAMPLE_STRETCH)
    others = np.maximum(trailing(skipped, _SAMPLE_STRETCH), 1)
    own_mean = trailing(draws.points, _SAMPLE_STRETCH) / labels
    other_mean = trailing(skipped_points, _SAMPLE_STRETCH) / others
    # The labels' own spread is too small where they are skewed, or few. No spread in hundredths passes this one.
    widest_variance = np.maximum(other_mean, 1) * np.maximum(100 - other_mean, 1)
    own_variance = trailing(draws.points.astype(np.float64) ** 2, _SAMPLE_STRETCH) / labels - own_mean**2
    variance = np.maximum(own_variance, widest_variance / 4)
    standard_error = np.sqrt(variance * (1 / labels + 1 / others))
    skew = np.abs(own_mean - other_mean)
    can_tell = (labels >= FEWEST_JUDGED) & (others >= FEWEST_JUDGED)
    ends_skewed = can_tell & (skew > np.maximum(_SURE_SKEW * standard_error, _SMALLEST_SKEW))
    skewed: Bools = leading(ends_skewed, _SAMPLE_STRETCH) > 0
    return skewed
