"""Has a promise stopped holding? Tests by betting, valid however often they are read.

Each test bets against "the promise holds", with a fresh stake at every label. The stakes sum to one over all time,
so the wealth is an e-process: by Ville's inequality it ever reaches 1 / risk with probability at most `risk`
(Shin, Ramdas and Rinaldo, 2023). Counting only recent stakes lowers the wealth, and lets an alarm clear.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from calibrant.stats.arrays import Floats, Ints, dense, first_of_each, positions_by

# Figures and the test of calibration read this many labels. A choice: more would show smaller effects, and older ones.
LABELS_KEPT = 2000
# An effect is measured over this many of the latest labels. A choice: fewer react sooner, and are noisier.
EFFECT_WINDOW = 250
# A choice of what matters: a rate or a confidence that is off by five points.
SMALLEST_GAP = 0.05

# The chances of a false alarm under one calibration, ever, which sum to 1%. The split is a choice. A rise that is then
# confirmed adds a little to the first, which simulated histories check.
PROMISE_RISK = 0.0085
ECE_RISK = 0.0005
SHIFT_RISK = 0.001

# A fit misses its level by its own sampling error, for good. This many standard errors of that are tolerated, but no
# less than this share of the promised rate and no more than the effect that matters. Choices.
_FIT_ERRORS = 2
_LEAST_TOLERATED = 0.2
# A bet of b grows fastest when failures are 1 + b times as common as tolerated. The small ones suit heavy weights.
_BETS = np.array([0.03, 0.15, 0.5, 1.5, 4.0])
# The share of the wealth that one item may take. A choice.
_MOST_AT_STAKE = 0.75
# Added to the failures so far, since a rate of none would be beaten by the first. A choice.
_FAILURES_AT_FIRST = 4
# Once failures have surely risen, an ordinary test at this risk says whether they now break the promise.
_CONFIRMING_RISK = 0.05
# One item counts for no more failures than this many times the heaviest answer's, however many copies it has.
_MOST_COPIES = 5
# A failure must show within this many of the latest items: an older one may be of traffic that has since changed.
_STILL_FAILING = 1000
# Low, middle and high confidence, each of which may miss on its own side. A choice: more bands get fewer labels each.
_BAND_EDGES = (0.6, 0.85)
# The bet on miscalibration. A choice, under the 1 / (1 + SMALLEST_GAP) at which one label could take all the wealth.
_ECE_BET = 0.4
# Half of all the stakes go to this many labels. A choice: a longer horizon favours late changes over early ones.
_STAKE_HORIZON = 2000


def log_stake(step: Floats, horizon: int) -> Floats:
    """The log of each step's share, in the shape of `step`.

    The shares sum to one over steps 0, 1, 2…, and to a half within the `horizon`.
    """
    stakes: Floats = np.log(horizon / ((step + horizon) * (step + horizon + 1)))
    return stakes


def effect_that_matters(promised: float) -> float:
    """Half as many failures again as promised, or the smallest gap if that is less."""
    return min(promised / 2, SMALLEST_GAP)


def least_tolerance(promised: float) -> float:
    return min(_LEAST_TOLERATED * promised, effect_that_matters(promised))


def tolerated_rate(promised: float, fitted_on: float) -> float:
    """The rate of failures that is bet against, for a promise that rests on this many items."""
    fit_error = _FIT_ERRORS * math.sqrt(promised * (1 - promised) / max(fitted_on, 1))
    return promised + min(max(fit_error, least_tolerance(promised)), effect_that_matters(promised))


class _Counts(NamedTuple):
    """Failures among answers, for each item (n,), oldest first. `firsts` are where the items first came."""

    failures: Floats
    answers: Floats
    firsts: Ints
    # Smaller where items have many answers each, which would otherwise move the wealth too far at once.
    bets: Floats
    # Where the answers are themselves a weighted sample, the most that one might weigh.
    heavy_answer: float | None

    @classmethod
    def by_item(cls, failures: Floats, answers: Floats, items: Ints, heavy_answer: float | None = None) -> Self:
        firsts = first_of_each(items)
        codes = dense(items)
        heaviest = _MOST_COPIES * failures.max()
        return cls(
            failures=np.minimum(np.bincount(codes, failures), heaviest)[codes[firsts]],
            answers=np.bincount(codes, answers).astype(np.float64)[codes[firsts]],
            firsts=firsts,
            bets=_BETS[:, None] * len(firsts) / len(items),
            heavy_answer=heavy_answer,
        )

    def log_growth(self, rate: float | Floats) -> Floats:
        """The log wealth (bets, n) from betting against this rate.

        Each item multiplies it by (1 + bet × failures) × exp(−bet × rate × answers), whose mean is at most 1 while
        failures are no more common than that. With heavy answers it is not, and the factor must be linear in both.
        """
        if self.heavy_answer is None:
            return np.cumsum(np.log1p(self.bets * self.failures) - self.bets * rate * self.answers, axis=1)
        bets = np.minimum(self.bets, _MOST_AT_STAKE / (rate * max(self.heavy_answer, self.answers.max())))
        return np.cumsum(np.log1p(bets * (self.failures - rate * self.answers)), axis=1)


def start_of_failure(
    failures: Floats,
    answers: Floats,
    items: Ints,
    tolerated: float,
    tests: int,
    older: int = 0,
    heavy_answer: float | None = None,
) -> int | None:
    """The position (of n, oldest first) from which `failures` among `answers` surely pass the tolerated rate, if any.

    `tests` is how many share the risk, and `older` labels came before these. Give `heavy_answer`, the most that one
    might weigh, where the answers are weighted labels and not a count.
    """
    if not failures.any():
        return None
    counts = _Counts.by_item(failures, answers, items, heavy_answer)
    return _start_of_excess(counts, tolerated, tests, older)


def start_of_rise(failures: Floats, answers: Floats, items: Ints, tests: int, older: int = 0) -> int | None:
    """The same, against their own rate until then. That may be well under the promise's, so a change shows sooner."""
    if not failures.any():
        return None
    counts = _Counts.by_item(failures, answers, items)
    failures_before = np.cumsum(counts.failures) - counts.failures
    squares_before = np.cumsum(counts.failures**2) - counts.failures**2
    answers_before = np.cumsum(counts.answers) - counts.answers
    # Their rate is known only so well, so the bet is against one that is a standard error higher.
    most_failures = failures_before + np.sqrt(squares_before) + _FAILURES_AT_FIRST
    return _start_of_excess(counts, most_failures / np.maximum(answers_before, 1), tests, older)


def exceeds(failures: Floats, answers: Floats, items: Ints, tolerated: float) -> bool:
    """Whether they pass the tolerated rate, in a stretch that another test has already singled out."""
    if not failures.any():
        return False
    log_wealth = _Counts.by_item(failures, answers, items).log_growth(tolerated)[:, -1]
    return bool(np.logaddexp.reduce(log_wealth) >= math.log(len(_BETS) / _CONFIRMING_RISK))


def _start_of_excess(counts: _Counts, rate: float | Floats, tests: int, older: int) -> int | None:
    log_growth = counts.log_growth(rate)
    # Half of all stakes go on the very first label, since a promise that was never true is the commonest failure.
    steps = np.arange(older, older + len(counts.firsts), dtype=np.float64)
    log_stakes = np.where(steps == 0, 0.0, log_stake(steps, _STAKE_HORIZON)) - math.log(2 * len(_BETS))
    log_growth_before = np.pad(log_growth[:, :-1], ((0, 0), (1, 0)))
    log_bought = log_stakes - log_growth_before
    log_wealth = np.logaddexp.accumulate(log_bought, axis=1) + log_growth
    latest = np.logaddexp.reduce(log_wealth, axis=0)[-_STILL_FAILING:]
    if latest.max() < math.log(tests / PROMISE_RISK):
        return None
    end = len(steps) - len(latest) + int(latest.argmax())
    best_bet = int(log_wealth[:, end].argmax())
    return int(counts.firsts[log_growth_before[best_bet, : end + 1].argmin()])


def is_miscalibrated(confidence: Floats, proved: Floats, tests: int) -> bool:
    """Whether confidence (n,) has come to miss the share that proved true, on the side that its band missed before."""
    gap = confidence - proved
    side = np.zeros(len(gap))
    for band in positions_by(np.digitize(confidence, _BAND_EDGES)):
        # A label's own gap is left out: a bet must be placed before its outcome is known.
        sum_before = np.cumsum(gap[band]) - gap[band]
        side[band] = np.sign(sum_before - sum_before[_window_starts(len(band))])
    excess = side * gap - SMALLEST_GAP
    matters = bool(excess[-EFFECT_WINDOW:].mean() >= SMALLEST_GAP / 2)
    return matters and _log_wealth(excess, _ECE_BET) >= math.log(tests / ECE_RISK)


def _window_starts(count: int) -> Ints:
    """Where the effect window before each of `count` labels starts, which is also how many labels are older."""
    return np.maximum(np.arange(count) - EFFECT_WINDOW, 0)


def _log_wealth(excess: Floats, bet: float) -> float:
    """The log wealth from betting, at each recent step, that the mean of `excess` (n,) has turned positive."""
    # Newest first, so that a running sum gives the growth of each stake since it was placed.
    steps = np.arange(len(excess), dtype=np.float64)[-LABELS_KEPT:][::-1]
    log_growth = np.cumsum(np.log1p(bet * excess[-LABELS_KEPT:][::-1]))
    return float(np.logaddexp.reduce(log_growth + log_stake(steps, horizon=_STAKE_HORIZON)))
