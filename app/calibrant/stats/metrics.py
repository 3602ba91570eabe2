"""How good probabilities are: JevOss's metrics, soft Brier and total variation distance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from calibrant.stats.arrays import TINY, Bools, Floats, Ints, dense, equal_mass_bands, mean_and_error, pick

# As in JevOss.
ECE_BINS = 15
# Resamples behind an interval. A choice: more would steady its ends, and slow every report.
_RESAMPLES = 200
# A larger sample is thinned to about this many answers before it is resampled. A choice, to bound the time taken.
_MOST_RESAMPLED = 20_000
# The ends of a 95% interval, and the median between them.
_INTERVAL_QUANTILES = (0.025, 0.5, 0.975)
# The normal distribution's 97.5% quantile, which gives a 95% interval.
Z_95 = 1.959964
# The 5% of `coverage@5%`, as one error in this many answers, so that whole counts are compared exactly.
_ANSWERS_PER_ERROR = 20
# A numerical tolerance: scores this close are taken to differ by rounding alone, and tie.
_TIE_TOLERANCE = 1e-12
# Standard errors by which the order of ties may raise ECE. A choice: fewer would depart from JevOss more by chance.
_TOLERATED_INFLATION = 3

_METRICS = ("accuracy", "brier", "nll", "ece", "kl_to_gold", "auroc", "coverage@5%", "soft_brier", "tvd")
_MEANS = ("brier", "nll", "soft_brier", "tvd")
_AT_MOST_ONE = ("accuracy", "auroc", "coverage@5%", "tvd")


@dataclass(frozen=True)
class Losses:
    """One value (n,) for each answer. `accuracy` is 0 or 1, and `kl_to_gold` is NaN without a soft target.

    `proved` is the truth's share of the top option.
    """

    confidence: Floats
    accuracy: Floats
    brier: Floats
    nll: Floats
    soft_brier: Floats
    tvd: Floats
    kl_to_gold: Floats
    soft_nll: Floats
    proved: Floats

    @classmethod
    def of(cls, probabilities: Floats, top: Ints, gold: Ints, truth: Floats, soft: Bools) -> Self:
        """`probabilities` and `truth` are (n, k), and the rest (n,). `truth` is one-hot where `soft` is not set."""
        # A negative `gold` has no option, and a truth of all zeros: it is one more option, with no probability.
        outside = gold < 0
        on_gold = np.where(outside, 0.0, pick(probabilities, np.maximum(gold, 0)))
        miss = probabilities - truth
        soft_nll = log_loss(probabilities, truth)
        divergence = np.full(len(gold), np.nan)
        divergence[soft] = soft_nll[soft] - log_loss(truth[soft], truth[soft])
        return cls(
            confidence=pick(probabilities, top),
            accuracy=(top == gold).astype(np.float64),
            brier=np.vecdot(probabilities, probabilities) - 2 * on_gold + 1,
            nll=-np.log(np.maximum(on_gold, TINY)),
            soft_brier=np.vecdot(miss, miss) + outside,
            tvd=(np.abs(miss).sum(axis=1) + outside) / 2,
            kl_to_gold=divergence,
            soft_nll=soft_nll,
            proved=pick(truth, top),
        )

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(**{field.name: np.zeros(count) for field in fields(cls)})

    def put(self, at: Ints, part: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[at] = getattr(part, field.name)

    def take(self, at: Ints | Bools) -> Self:
        taken = {field.name: getattr(self, field.name)[at] for field in fields(self)}
        return type(self)(**taken)


def log_loss(probabilities: Floats, truth: Floats) -> Floats:
    """The cross-entropy of each answer: (n, k) and (n, k) give (n,)."""
    loss: Floats = -np.vecdot(truth, np.log(np.maximum(probabilities, TINY)))
    return loss


def summary(losses: Losses, weights: Floats) -> dict[str, float | None]:
    """Every metric; None where the sample cannot give it."""
    order = _rising(losses.confidence, losses.accuracy)
    return _summary(losses.take(order), np.ones(len(order), np.int64), weights[order])


def intervals(losses: Losses, items: Ints, weights: Floats) -> dict[str, tuple[float, float] | None]:
    """95% intervals, by resampling whole `items` (n,).

    The spread is centred on the estimate, since resampling inflates ECE. A very large sample is thinned, and its
    spread narrowed by the square root of the share kept.
    """
    estimates = summary(losses, weights)
    codes = dense(items)
    stride = math.ceil(max(len(codes), 1) / _MOST_RESAMPLED)
    kept = np.flatnonzero(codes % stride == 0)
    kept = kept[_rising(losses.confidence[kept], losses.accuracy[kept])]
    rising = losses.take(kept)
    has_several_items = codes.max(initial=0) > 0
    draws = [_summary(rising, counts, weights[kept]) for counts in resamples(codes[kept])] if has_several_items else []

    found: dict[str, tuple[float, float] | None] = {}
    for name, estimate in estimates.items():
        drawn = [draw[name] for draw in draws]
        values = [value for value in drawn if value is not None]
        if estimate is None or not values:
            found[name] = None
            continue
        narrowing = np.sqrt(len(kept) / len(codes))
        low, middle, high = np.quantile(values, _INTERVAL_QUANTILES) * narrowing
        ceiling = 1 if name in _AT_MOST_ONE else np.inf
        lower = max(estimate + low - middle, 0)
        upper = min(estimate + high - middle, ceiling)
        found[name] = float(lower), float(upper)
    return found


def resamples(items: Ints) -> Iterator[Ints]:
    """How often each answer (n,) is drawn, in each of a fixed series of resamples of the `items` (n,)."""
    codes = dense(items)
    item_count = int(codes.max()) + 1
    random = np.random.default_rng(0)
    for _ in range(_RESAMPLES):
        drawn = random.integers(item_count, size=item_count)
        yield np.bincount(drawn, minlength=item_count)[codes]


def ece(confidence: Floats, proved: Floats, weights: Floats) -> float:
    """The expected calibration error of `confidence` (n,) against `proved` (n,), in bins of equal mass."""
    gaps = confidence - proved
    order = _rising(confidence, proved)
    return _binned_gap(gaps[order], weights[order])


def ece_bins(confidence: Floats, weights: Floats) -> Ints:
    """A bin (n,) for each answer, of about equal mass. Answers that tie share one."""
    return equal_mass_bands(confidence, weights, ECE_BINS, _TIE_TOLERANCE)


def auroc(score: Floats, positive: Floats, counts: Ints) -> float | None:
    """The chance that a positive outscores a negative, ties counting half. All are (n,), and `score` must be rising."""
    hits, misses = _by_tie(score, positive, counts)
    return _auroc(hits, misses)


def error_curve(confidence: Floats, right: Floats, weights: Floats | None = None) -> tuple[Floats, Floats, Floats]:
    """Every possible threshold from the top down, with the share at or above it and their error rate.

    The arguments are (n,), and the three results (distinct confidences,).
    """
    order = np.argsort(confidence, kind="stable")
    rising = confidence[order]
    hits, misses = _by_tie(rising, right[order], np.ones(len(order)) if weights is None else weights[order])
    taken, errors = _from_the_top(hits, misses)
    thresholds = rising[_tie_starts(rising)][::-1]
    return thresholds, taken / taken[-1], errors / taken


def wilson(happened: Floats | Bools, items: Ints, weights: Floats) -> tuple[float, float]:
    """A 95% interval for a share (n,), on the sample size that `weights` and the dependence within `items` leave."""
    share = float(np.average(happened, weights=weights))
    item_weights = np.bincount(dense(items), weights)
    is_even = weights.min() == weights.max()
    size = float(len(item_weights) if is_even else item_weights.sum() ** 2 / (item_weights @ item_weights))
    most = weights.sum() ** 2 / (weights @ weights)
    if len(item_weights) < len(items) or not is_even:
        _, error = mean_and_error(happened.astype(np.float64), items, weights)
        if error:
            # As many independent answers as would give this error: no more than there are, and if even, no fewer
            # than the items.
            size = min(max(share * (1 - share) / error**2, size if is_even else 1), most)
    return wilson_on(share, size)


def wilson_on(share: float, size: float) -> tuple[float, float]:
    """The same for a share of this many independent answers."""
    z_squared = Z_95 * Z_95
    middle = share * size + z_squared / 2
    half_width = Z_95 * np.sqrt(share * (1 - share) * size + z_squared / 4)
    lower = (middle - half_width) / (size + z_squared)
    upper = (middle + half_width) / (size + z_squared)
    return float(max(0, lower)), float(min(1, upper))


def _summary(rising: Losses, draws: Ints, own_weights: Floats) -> dict[str, float | None]:
    """Every metric of answers in order of confidence, each taken `draws` (n,) times."""
    found: dict[str, float | None] = dict.fromkeys(_METRICS)
    counts = draws * own_weights
    total = counts.sum()
    if not total:
        return found
    weights = counts / total
    for name in _MEANS:
        found[name] = float(getattr(rising, name) @ weights)
    found["accuracy"] = float(rising.accuracy @ counts / total)
    soft = ~np.isnan(rising.kl_to_gold)
    if soft_total := counts[soft].sum():
        found["kl_to_gold"] = float(rising.kl_to_gold[soft] @ counts[soft] / soft_total)
    found["ece"] = _binned_gap(np.repeat(rising.confidence - rising.accuracy, draws), np.repeat(own_weights, draws))
    hits, misses = _by_tie(rising.confidence, rising.accuracy, counts)
    found["auroc"] = _auroc(hits, misses)
    taken, errors = _from_the_top(hits, misses)
    few_enough_errors = _ANSWERS_PER_ERROR * errors <= taken
    found["coverage@5%"] = float(taken[few_enough_errors].max(initial=0) / total)
    return found


def _rising(confidence: Floats, proved: Floats) -> Ints:
    """The order (n,) by confidence. Ties keep theirs, as in JevOss, unless it is sorted so as to inflate ECE."""
    ties_as_given = np.argsort(confidence, kind="stable")
    has_ties = (np.diff(confidence[ties_as_given]) == 0).any()
    if not has_ties:
        return ties_as_given
    shuffle = np.random.default_rng(0).permutation(len(confidence))
    ties_shuffled = shuffle[np.argsort(confidence[shuffle], kind="stable")]
    gaps = confidence - proved
    ones = np.ones(len(gaps))
    inflation = _binned_gap(gaps[ties_as_given], ones) - _binned_gap(gaps[ties_shuffled], ones)
    tolerated = _TOLERATED_INFLATION * gaps.std() / np.sqrt(len(gaps))
    return ties_as_given if inflation <= tolerated else ties_shuffled


def _binned_gap(gaps: Floats, weights: Floats) -> float:
    """ECE, from each answer's confidence less what proved true (n,), in order of confidence."""
    mass = np.cumsum(weights)
    starts = np.unique(np.searchsorted(mass, np.arange(ECE_BINS) * mass[-1] / ECE_BINS, side="right"))
    bin_gaps = np.add.reduceat(gaps * weights, starts)
    return float(np.abs(bin_gaps).sum() / mass[-1])


def _tie_starts(rising: Floats) -> Ints:
    """Where each distinct score starts, among rising ones (n,)."""
    rises = rising[1:] - rising[:-1] > _TIE_TOLERANCE
    return np.concatenate([[0], np.flatnonzero(rises) + 1])


def _by_tie(rising: Floats, positive: Floats, counts: Ints | Floats) -> tuple[Floats, Floats]:
    """Positives and negatives at each distinct score, from three (n,): no threshold can cut inside a tie."""
    starts = _tie_starts(rising)
    hits = np.add.reduceat(positive * counts, starts)
    misses = np.add.reduceat(counts, starts) - hits
    return hits, misses


def _from_the_top(hits: Floats, misses: Floats) -> tuple[Floats, Floats]:
    """The answers at or above each distinct score, highest first, and the errors among them."""
    taken = np.cumsum((hits + misses)[::-1])
    errors = np.cumsum(misses[::-1])
    return taken, errors


def _auroc(hits: Floats, misses: Floats) -> float | None:
    pairs = hits.sum() * misses.sum()
    if not pairs:
        return None
    misses_outscored = np.cumsum(misses) - misses / 2
    return float(hits @ misses_outscored / pairs)
