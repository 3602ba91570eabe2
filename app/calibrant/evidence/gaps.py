"""What lies between labelled answers, read from their turns. Answers (n,) are oldest first."""

from typing import NamedTuple

import numpy as np

from calibrant.evidence.columns import NO_LANE, Draws, Evidence
from calibrant.stats.arrays import Bools, Floats, Ints, first_of_each
from calibrant.stats.changepoints import lasting_fall
from calibrant.stats.scaling import one_hot
from calibrant.wire.served import LANES

# More unlabelled answers in a row than this are a pause in the labelling, such as a weekend, if labels are dense on
# both sides. A choice: even a model that is wrong half the time is not wrong so often running.
LONG_GAP = 20
_DENSE_NEIGHBOURS = 10


class Gaps(NamedTuple):
    """For each answer, those of its stream since the one before it among these answers.

    `skipped` (n, lanes) counts them, and `points` sums their raw confidence. An answer that `opens` its stream has
    nothing before it, and so says nothing about what is missing.
    """

    skipped: Ints
    points: Ints
    opens: Bools
    by_stream: Ints

    def pauses(self, lanes: list[int]) -> Bools:
        """Which gaps in these lanes are pauses."""
        is_long = self.skipped[:, lanes].sum(axis=1) > LONG_GAP
        long_nearby = np.empty(len(is_long))
        long_nearby[self.by_stream] = around(is_long[self.by_stream], _DENSE_NEIGHBOURS)
        pauses: Bools = is_long & (long_nearby == 1)
        return pauses


def gaps_between(draws: Draws) -> Gaps:
    by_stream = np.lexsort((draws.before.sum(axis=1), draws.stream))
    own = one_hot(draws.lane, len(LANES)).astype(np.int64)
    is_first = np.diff(draws.stream[by_stream], prepend=-1) != 0

    def since_previous(before: Ints, added: Ints) -> Ints:
        after_previous = np.roll((before + added)[by_stream], 1, axis=0)
        after_previous[is_first] = 0
        found = np.empty_like(before)
        found[by_stream] = np.maximum(before[by_stream] - after_previous, 0)
        return found

    return Gaps(
        skipped=since_previous(draws.before, own),
        points=since_previous(draws.points_before, draws.points),
        opens=draws.before.sum(axis=1) == 0,
        by_stream=by_stream,
    )


def fall_in_confidence(evidence: Evidence) -> float | None:
    """When the model's confidence lately fell to a lasting low, if it did.

    The turns of labelled answers give the confidence of all others too, so this shows long before labels do.
    """
    if evidence.draws is None:
        return None
    draws = evidence.draws.take(evidence.draws.lane != NO_LANE)
    if not len(draws.lane):
        return None
    gaps = gaps_between(draws)
    # What lies before the first of a stream may be from any time.
    follows = np.ones(len(draws.lane), np.bool_)
    follows[first_of_each(draws.stream)] = False
    points = draws.points + gaps.points * follows
    answers = 1 + gaps.skipped.sum(axis=1) * follows
    fall = lasting_fall(points.astype(np.float64), answers.astype(np.float64))
    return float(draws.decided_at[fall]) if fall else None


def trailing(values: Floats | Ints | Bools, size: int) -> Floats:
    """The sum over each value and those before it, `size` in all."""
    totals = np.concatenate([[0.0], np.cumsum(values)])
    ends = np.arange(1, len(totals))
    sums: Floats = totals[ends] - totals[np.maximum(ends - size, 0)]
    return sums


def leading(values: Floats | Ints | Bools, size: int) -> Floats:
    """The sum over each value and those after it, `size` in all."""
    return trailing(values[::-1], size)[::-1]


def around(values: Floats | Ints | Bools, reach: int) -> Floats:
    return trailing(values, reach + 1) + leading(values, reach + 1) - values
