"""Fit the weights of a softmax over options: a conditional logit, by Newton's method with lower bounds."""

from dataclasses import dataclass, fields
from typing import TypeAlias

import numpy as np

from calibrant.stats.arrays import Floats, Ints

# A fit ends with a step that gains fewer nats than this. Half a nat is far below the sampling noise.
_CONVERGED = 0.01
_CLOSE_ENOUGH = 0.5
_MOST_STEPS = 60

Curvature: TypeAlias = tuple[float, Floats, Floats]


@dataclass(frozen=True)
class Design:
    """Answers of any widths, end to end: `terms` (d, cells), `truth` (cells,), and each answer's `widths` (n,)."""

    terms: Floats
    truth: Floats
    widths: Ints

    def curvature(self, weights: Floats) -> Curvature:
        """The summed negative log-likelihood, its gradient (d,) and its Hessian (d, d)."""
        starts = np.cumsum(self.widths) - self.widths
        logits = weights @ self.terms
        logits -= np.repeat(np.maximum.reduceat(logits, starts), self.widths)
        fitted = np.exp(logits)
        totals = np.add.reduceat(fitted, starts)
        fitted /= np.repeat(totals, self.widths)
        weighted = self.terms * fitted
        means = np.add.reduceat(weighted, starts, axis=1)
        loss = np.log(totals).sum() - self.truth @ logits
        return float(loss), self.terms @ (fitted - self.truth), weighted @ self.terms.T - means @ means.T


@dataclass(frozen=True)
class Prior:
    """A normal prior for each weight, cut off below `lowest`. All are (d,)."""

    centre: Floats
    precision: Floats
    lowest: Floats


def cross_fit(folds: list[Design], prior: Prior, start: Floats) -> tuple[Floats, list[Floats]]:
    """The most probable weights given all the folds, and given all but each one."""
    whole = Design(
        *(np.concatenate([getattr(fold, field.name) for fold in folds], axis=-1) for field in fields(Design))
    )
    weights = _fit([whole], prior, start, _CONVERGED)
    shared = [fold.curvature(weights) for fold in folds]
    without = [
        _fit(folds[:at] + folds[at + 1 :], prior, weights, _CLOSE_ENOUGH, shared[:at] + shared[at + 1 :])
        for at in range(len(folds))
    ]
    return weights, without


def _fit(
    folds: list[Design], prior: Prior, start: Floats, tolerance: float, at_start: list[Curvature] | None = None
) -> Floats:
    weights = accepted = start
    best = np.inf
    for _ in range(_MOST_STEPS):
        offset = weights - prior.centre
        loss, gradient = float(prior.precision @ offset**2) / 2, prior.precision * offset
        hessian = np.diag(prior.precision)
        for more in at_start or [fold.curvature(weights) for fold in folds]:
            loss, gradient, hessian = loss + more[0], gradient + more[1], hessian + more[2]
        at_start = None
        if loss > best:
            weights = accepted + (weights - accepted) / 4
            continue
        accepted, best = weights, loss
        weights = _bounded_step(weights, gradient, hessian, prior.lowest)
        if gradient @ (accepted - weights) < tolerance:
            break
    return weights


def _bounded_step(weights: Floats, gradient: Floats, hessian: Floats, lowest: Floats) -> Floats:
    """Minimise the local quadratic above the bounds, by guessing which of them bind and correcting the guess."""
    bound = (weights <= lowest) & (gradient > 0)
    for _ in range(2 * len(weights)):
        system = np.where(bound[:, None], np.eye(len(weights)), hessian)
        step = np.linalg.solve(system, np.where(bound, lowest - weights, -gradient))
        corrected = np.where(bound, gradient + hessian @ step > 0, weights + step < lowest)
        if (corrected == bound).all():
            break
        bound = corrected
    return np.where(bound, lowest, np.maximum(weights + step, lowest))


def fit_bias(probabilities: Floats, truth: Floats, steps: int = 12) -> Floats:
    """A shift (k,) in the logits of `probabilities` (n, k) that brings each option's expected count to its true one.

    Iterative scaling, with one imaginary answer on both sides to shrink rare options towards no shift.
    """
    observed = truth.sum(axis=0) + 1
    factor = np.ones(len(observed))
    for _ in range(steps):
        factor = observed / ((1 / (probabilities @ factor)) @ probabilities + 1)
    return np.log(factor)
