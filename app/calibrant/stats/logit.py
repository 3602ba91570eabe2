"""Fit the weights of a softmax over options: a conditional logit, by Newton's method with lower bounds."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from calibrant.stats.arrays import Floats, Ints

# A numerical tolerance: a fit ends with a step that is predicted to gain fewer nats than this.
_CONVERGED = 0.01
# The same for a fit that leaves out a fold, looser to save steps. Half a nat is far below the sampling noise.
_CLOSE_ENOUGH = 0.5
# A bound on the work, for a fit that never meets its tolerance.
_MOST_STEPS = 60
# A step that raised the loss is divided by this. A choice: more recovers from an overshoot sooner, and moves less.
_BACKTRACK = 4
# Rounds of iterative scaling for a bias. A choice: a fixed cost, rather than a test of convergence.
_BIAS_STEPS = 12

# A loss, its gradient (d,) and its Hessian (d, d).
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
        weighted_terms = self.terms * fitted
        expected_terms = np.add.reduceat(weighted_terms, starts, axis=1)
        loss = np.log(totals).sum() - self.truth @ logits
        gradient = self.terms @ (fitted - self.truth)
        hessian = weighted_terms @ self.terms.T - expected_terms @ expected_terms.T
        return float(loss), gradient, hessian


@dataclass(frozen=True)
class Prior:
    """A normal prior for each weight, cut off below `lowest`. All are (d,)."""

    centre: Floats
    precision: Floats
    lowest: Floats


def cross_fit(folds: list[Design], prior: Prior, start: Floats) -> tuple[Floats, list[Floats]]:
    """The most probable weights (d,) given all the folds, and given all but each one."""
    whole = Design(
        terms=np.concatenate([fold.terms for fold in folds], axis=-1),
        truth=np.concatenate([fold.truth for fold in folds]),
        widths=np.concatenate([fold.widths for fold in folds]),
    )
    weights = _fit([whole], prior, start, _CONVERGED)
    # Every fit below starts from these weights, so the curvatures for its first step are worked out once.
    curvatures = [fold.curvature(weights) for fold in folds]
    without_each = []
    for left_out in range(len(folds)):
        other_folds = folds[:left_out] + folds[left_out + 1 :]
        other_curvatures = curvatures[:left_out] + curvatures[left_out + 1 :]
        without_each.append(_fit(other_folds, prior, weights, _CLOSE_ENOUGH, at_start=other_curvatures))
    return weights, without_each


def _fit(
    folds: list[Design], prior: Prior, start: Floats, tolerance: float, at_start: list[Curvature] | None = None
) -> Floats:
    """The most probable weights (d,). `at_start` is each fold's curvature at `start`, where that is known."""
    weights = accepted = start
    accepted_loss = np.inf
    for _ in range(_MOST_STEPS):
        curvatures = at_start or [fold.curvature(weights) for fold in folds]
        at_start = None
        loss, gradient, hessian = _posterior_curvature(weights, prior, curvatures)
        if loss > accepted_loss:
            weights = accepted + (weights - accepted) / _BACKTRACK
            continue
        accepted = weights
        accepted_loss = loss
        weights = _bounded_step(weights, gradient, hessian, prior.lowest)
        predicted_gain = gradient @ (accepted - weights)
        if predicted_gain < tolerance:
            break
    return weights


def _posterior_curvature(weights: Floats, prior: Prior, curvatures: list[Curvature]) -> Curvature:
    """The prior's curvature at `weights` (d,), plus those of the folds."""
    offset = weights - prior.centre
    loss = float(prior.precision @ offset**2) / 2
    gradient = prior.precision * offset
    hessian = np.diag(prior.precision)
    for fold_loss, fold_gradient, fold_hessian in curvatures:
        loss = loss + fold_loss
        gradient = gradient + fold_gradient
        hessian = hessian + fold_hessian
    return loss, gradient, hessian


def _bounded_step(weights: Floats, gradient: Floats, hessian: Floats, lowest: Floats) -> Floats:
    """Minimise the local quadratic above the bounds, by guessing which of them bind and correcting the guess.

    `hessian` is (d, d). The other arguments, and the new weights that are returned, are (d,).
    """
    bound = (weights <= lowest) & (gradient > 0)
    # The guesses could cycle, so they are limited: enough for each weight to be bound once and freed once.
    for _ in range(2 * len(weights)):
        # A bound weight steps to its bound, and the free ones take Newton's step given that.
        system = np.where(bound[:, None], np.eye(len(weights)), hessian)
        right_side = np.where(bound, lowest - weights, -gradient)
        step = np.linalg.solve(system, right_side)
        presses_on_bound = gradient + hessian @ step > 0
        crosses_bound = weights + step < lowest
        corrected = np.where(bound, presses_on_bound, crosses_bound)
        if (corrected == bound).all():
            break
        bound = corrected
    return np.where(bound, lowest, np.maximum(weights + step, lowest))


def fit_bias(probabilities: Floats, truth: Floats, steps: int = _BIAS_STEPS) -> Floats:
    """A shift (k,) in the logits of `probabilities` (n, k) that brings each option's expected count to its true one.

    Iterative scaling, with one imaginary answer on both sides to shrink rare options towards no shift.
    """
    observed = truth.sum(axis=0) + 1
    factor = np.ones(len(observed))
    for _ in range(steps):
        normalisers = 1 / (probabilities @ factor)
        expected_per_factor = normalisers @ probabilities + 1
        factor = observed / expected_per_factor
    return np.log(factor)
