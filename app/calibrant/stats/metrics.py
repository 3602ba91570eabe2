"""How good probabilities are: JevOss's metrics, soft Brier and total variation distance."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from calibrant.stats.arrays import TINY, Bools, Floats, Ints, dense, mean_and_error, pick

ECE_BINS = 15
_RESAMPLES = 200
_MOST_RESAMPLED = 20_000
_MEANS = ("brier", "nll", "soft_brier", "tvd")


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
        """`probabilities` and `truth` are (n, k); `truth` is one-hot where `soft` is not set."""
        on_gold, miss = pick(probabilities, gold), probabilities - truth
        soft_nll = log_loss(probabilities, truth)
        divergence = np.full(len(gold), np.nan)
        divergence[soft] = soft_nll[soft] - log_loss(truth[soft], truth[soft])
        return cls(
            confidence=pick(probabilities, top),
            accuracy=(top == gold).astype(np.float64),
            brier=np.vecdot(probabilities, probabilities) - 2 * on_gold + 1,
            nll=-np.log(np.maximum(on_gold, TINY)),
            soft_brier=np.vecdot(miss, miss),
            tvd=np.abs(miss).sum(axis=1) / 2,
            kl_to_gold=divergence,
            soft_nll=soft_nll,
            proved=pick(truth, top),
        )

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(*(np.zeros(count) for _ in fields(cls)))

    def put(self, at: Ints, part: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[at] = getattr(part, field.name)

    def take(self, at: Ints | Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[at] for field in fields(self)))


def log_loss(probabilities: Floats, truth: Floats) -> Floats:
    loss: Floats = -np.vecdot(truth, np.log(np.maximum(probabilities, TINY)))
    return loss


def summary(losses: Losses) -> dict[str, float | None]:
    """Every metric; None where the sample cannot give it."""
    order = _rising(losses.confidence, losses.accuracy)
    return _summary(losses.take(order), np.ones(len(order), np.int64))


def intervals(losses: Losses, items: Ints) -> dict[str, tuple[float, float] | None]:
    """95% intervals, by resampling whole items.

    The spread is centred on the estimate, since resampling inflates ECE. A very large sample is thinned, and its
    spread narrowed by the square root of the share kept.
    """
    estimates = summary(losses)
    codes = dense(items)
    kept = np.flatnonzero(codes % -(-max(len(codes), 1) // _MOST_RESAMPLED) == 0)
    kept = kept[_rising(losses.confidence[kept], losses.accuracy[kept])]
    rising = losses.take(kept)
    draws = [_summary(rising, counts) for counts in resamples(codes[kept])] if codes.max(initial=0) > 0 else []
    found: dict[str, tuple[float, float] | None] = {}
    for name, estimate in estimates.items():
        values = [value for draw in draws if (value := draw[name]) is not None]
        found[name] = None
        if estimate is not None and values:
            low, middle, high = np.quantile(values, [0.025, 0.5, 0.975]) * np.sqrt(len(kept) / len(codes))
            ceiling = 1 if name in ("accuracy", "auroc", "coverage@5%", "tvd") else np.inf
            found[name] = float(max(estimate + low - middle, 0)), float(min(estimate + high - middle, ceiling))
    return found


def resamples(items: Ints) -> Iterator[Ints]:
    """How often each answer (n,) is drawn, in each of a fixed series of resamples of the items."""
    codes = dense(items)
    count, random = int(codes.max()) + 1, np.random.default_rng(0)
    for _ in range(_RESAMPLES):
        yield np.bincount(random.integers(count, size=count), minlength=count)[codes]


def ece(confidence: Floats, proved: Floats) -> float:
    """The expected calibration error in 15 bins of equal mass."""
    return _binned_gap((confidence - proved)[_rising(confidence, proved)])


def auroc(score: Floats, positive: Floats, counts: Ints) -> float | None:
    """The chance that a positive outscores a negative, ties counting half. `score` must be rising."""
    return _auroc(*_by_tie(score, positive, counts))


def error_curve(confidence: Floats, right: Floats) -> tuple[Floats, Floats, Floats]:
    """Every possible threshold from the top down, with the share at or above it and their error rate."""
    order = np.argsort(confidence, kind="stable")
    hits, misses = _by_tie(confidence[order], right[order], np.ones(len(order), np.int64))
    taken = np.cumsum((hits + misses)[::-1])
    return confidence[order][_tie_starts(confidence[order])][::-1], taken / len(order), np.cumsum(misses[::-1]) / taken


def wilson(happened: Floats | Bools, items: Ints) -> tuple[float, float]:
    """A 95% interval for a share (n,), on the sample size that the dependence within items leaves."""
    share, count = float(happened.mean()), float(len(np.unique(items)))
    if count < len(items) and (error := mean_and_error(happened.astype(np.float64), items)[1]):
        count = min(max(share * (1 - share) / error**2, count), len(items))
    z = 1.959964
    middle, half = share * count + z * z / 2, z * np.sqrt(share * (1 - share) * count + z * z / 4)
    return float(max(0, (middle - half) / (count + z * z))), float(min(1, (middle + half) / (count + z * z)))


def _summary(rising: Losses, counts: Ints) -> dict[str, float | None]:
    names = ("accuracy", "brier", "nll", "ece", "kl_to_gold", "auroc", "coverage@5%", "soft_brier", "tvd")
    found: dict[str, float | None] = dict.fromkeys(names)
    if not (total := counts.sum()):
        return found
    weights = counts / total
    found |= {name: float(getattr(rising, name) @ weights) for name in _MEANS}
    found["accuracy"] = float(rising.accuracy @ counts / total)
    soft = ~np.isnan(rising.kl_to_gold)
    if soft_total := counts[soft].sum():
        found["kl_to_gold"] = float(rising.kl_to_gold[soft] @ counts[soft] / soft_total)
    found["ece"] = _binned_gap(np.repeat(rising.confidence - rising.accuracy, counts))
    hits, misses = _by_tie(rising.confidence, rising.accuracy, counts)
    found["auroc"] = _auroc(hits, misses)
    taken = np.cumsum((hits + misses)[::-1])
    found["coverage@5%"] = float(taken[20 * np.cumsum(misses[::-1]) <= taken].max(initial=0) / total)
    return found


def _rising(confidence: Floats, proved: Floats) -> Ints:
    """By confidence. Ties keep their order, as in JevOss, unless it is sorted in a way that would inflate ECE."""
    given, shuffled = np.argsort(confidence, kind="stable"), np.random.default_rng(0).permutation(len(confidence))
    shuffled, gaps = shuffled[np.argsort(confidence[shuffled], kind="stable")], confidence - proved
    if not len(gaps) or _binned_gap(gaps[given]) - _binned_gap(gaps[shuffled]) <= 3 * gaps.std() / np.sqrt(len(gaps)):
        return given
    return shuffled


def _binned_gap(gaps: Floats) -> float:
    starts = np.unique(np.arange(ECE_BINS) * len(gaps) // ECE_BINS)
    return float(np.abs(np.add.reduceat(gaps, starts)).sum() / len(gaps))


def _tie_starts(rising: Floats) -> Ints:
    return np.concatenate([[0], np.flatnonzero(rising[1:] - rising[:-1] > 1e-12) + 1])


def _by_tie(rising: Floats, positive: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """Positives and negatives at each distinct score: no threshold can cut inside a tie."""
    starts = _tie_starts(rising)
    hits = np.add.reduceat(positive * counts, starts)
    return hits, np.add.reduceat(counts, starts) - hits


def _auroc(hits: Floats, misses: Floats) -> float | None:
    pairs = hits.sum() * misses.sum()
    return float(hits @ (np.cumsum(misses) - misses / 2) / pairs) if pairs else None
