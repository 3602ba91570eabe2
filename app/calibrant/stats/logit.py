"""Fit the weights of a softmax over options: a conditional logit, by Newton's method with lower bounds."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calibrant.stats.arrays import Bools, Floats, Ints

# A numerical tolerance: a fit ends with a step that is predicted to gain fewer nats than this, far below the noise.
_CLOSE_ENOUGH = 0.5
# The loss is so nearly quadratic that one step also settles a gain of this many nats for each answer.
_ONE_STEP_FOR_EACH = 0.01
# A bound on the work, for a fit that never meets its tolerance.
_MOST_STEPS = 60
# A step that raised the loss is divided by this. A choice: more recovers from an overshoot sooner, and moves less.
_BACKTRACK = 4
# Rounds of iterative scaling for a bias. A choice: a fixed cost, rather than a test of convergence.
_BIAS_STEPS = 12


class Curvature(NamedTuple):
    """A loss (…), its gradient (…, d) and its Hessian (…, d, d)."""

    loss: Floats
    gradient: Floats
    hessian: Floats


@dataclass(frozen=True)
class Design:
    """Answers of any widths, end to end: `terms` (d, cells), `truth` (cells,), and each answer's `widths` (n,)."""

    terms: Floats
    truth: Floats
    widths: Ints

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def _terms_of_truth(self) -> Floats:
        return np.add.reduceat(self.terms * self.truth, self.starts, axis=1)

    def take(self, at: Ints) -> "Design":
        widths = self.widths[at]
        new_starts = np.cumsum(widths) - widths
        cells = np.arange(widths.sum()) + np.repeat(self.starts[at] - new_starts, widths)
        return Design(self.terms.take(cells, axis=1), self.truth[cells], widths)

    def curvatures(self, weights: Floats, bounds: list[int]) -> Curvature:
        """Of the negative log-likelihood, for each run of answers from one of the `bounds` to the next."""
        logits = weights @ self.terms
        highest = np.maximum.reduceat(logits, self.starts)
        fitted = np.exp(logits - np.repeat(highest, self.widths))
        totals = np.add.reduceat(fitted, self.starts)
        weighted_terms = self.terms * (fitted / np.repeat(totals, self.widths))
        expected_terms = np.add.reduceat(weighted_terms, self.starts, axis=1)
        losses = np.log(totals) + highest - weights @ self._terms_of_truth
        gradients = expected_terms - self._terms_of_truth

        cell_bounds = np.append(self.starts, len(logits))[bounds].tolist()
        found = Curvature(*(np.empty((len(bounds) - 1, *[len(weights)] * axes)) for axes in range(3)))
        for run in range(len(bounds) - 1):
            answers = slice(bounds[run], bounds[run + 1])
            cells = slice(cell_bounds[run], cell_bounds[run + 1])
            expected = expected_terms[:, answers]
            found.loss[run] = losses[answers].sum()
            found.gradient[run] = gradients[:, answers].sum(axis=1)
            found.hessian[run] = weighted_terms[:, cells] @ self.terms[:, cells].T - expected @ expected.T
        return found


@dataclass(frozen=True)
class Prior:
    """A normal prior for each weight, cut off below `lowest`. All are (d,)."""

    centre: Floats
    precision: Floats
    lowest: Floats


def cross_fit(design: Design, folds: Ints, fold_count: int, prior: Prior, start: Floats) -> tuple[Floats, Floats]:
    """The most probable weights (d,) given all answers, and (folds, d) given all but each of their `folds` (n,)."""
    if (np.diff(folds) < 0).any():
        order = np.argsort(folds, kind="stable")
        design = design.take(order)
        folds = folds[order]
    near = _fit(design, prior, start)
    # One more step of Newton's method is enough for most folds, and all take it together. The last fold is empty.
    bounds = np.searchsorted(folds, np.arange(fold_count + 2))
    by_fold = design.curvatures(near, bounds.tolist())
    others = _with_prior(Curvature(*(part.sum(axis=0) - part for part in by_fold)), near, prior)
    weights = _bounded_steps(near, others, prior.lowest)
    predicted_gains = np.vecdot(others.gradient, near - weights)
    for fold in np.flatnonzero(predicted_gains >= max(_CLOSE_ENOUGH, _ONE_STEP_FOR_EACH * len(folds))).tolist():
        if len(rest := np.flatnonzero(folds != fold)):
            weights[fold] = _fit(design.take(rest), prior, near)
    return weights[-1], weights[:-1]


def _fit(design: Design, prior: Prior, start: Floats) -> Floats:
    """The most probable weights (d,)."""
    weights = accepted = start
    accepted_loss = np.inf
    for _ in range(_MOST_STEPS):
        curvature = _with_prior(design.curvatures(weights, [0, len(design.widths)]), weights, prior)
        if curvature.loss[0] > accepted_loss:
            weights = accepted + (weights - accepted) / _BACKTRACK
            continue
        accepted = weights
        accepted_loss = curvature.loss[0]
        weights = _bounded_steps(weights, curvature, prior.lowest)[0]
        predicted_gain = curvature.gradient[0] @ (accepted - weights)
        if predicted_gain < _CLOSE_ENOUGH:
            break
    return weights


def _with_prior(curvature: Curvature, weights: Floats, prior: Prior) -> Curvature:
    offset = weights - prior.centre
    return Curvature(
        loss=curvature.loss + prior.precision @ offset**2 / 2,
        gradient=curvature.gradient + prior.precision * offset,
        hessian=curvature.hessian + np.diag(prior.precision),
    )


def _bounded_steps(weights: Floats, curvature: Curvature, lowest: Floats) -> Floats:
    """Minimise m local quadratics above the bounds, by guessing which of them bind and correcting the guess.

    `weights` and `lowest` are (d,), and the new weights (m, d).
    """
    _, gradient, hessian = curvature
    identity = np.eye(len(weights))
    bound = (weights <= lowest) & (gradient > 0)
    # The guesses could cycle, so they are limited: enough for each weight to be bound once and freed once.
    for _ in range(2 * len(weights)):
        # A bound weight steps to its bound, and the free ones take Newton's step given that.
        system = np.where(bound[..., None], identity, hessian)
        right_side = np.where(bound, lowest - weights, -gradient)
        step = np.linalg.solve(system, right_side[..., None])[..., 0]
        presses_on_bound = gradient + np.matvec(hessian, step) > 0
        crosses_bound = weights + step < lowest
        corrected = np.where(bound, presses_on_bound, crosses_bound)
        if (corrected == bound).all():
            break
        bound = corrected
    return np.where(bound, lowest, np.maximum(weights + step, lowest))


def fit_biases(probabilities: Floats, truth: Floats, is_included: Bools) -> Floats:
    """Shifts (m, k) in the logits of `probabilities` (n, k) that bring each option's expected count to its true one.

    Each is fitted on the answers that its row of `is_included` (m, n) names. Iterative scaling, with one imaginary
    answer on both sides to shrink rare options towards no shift.
    """
    included = is_included.astype(np.float64)
    observed = included @ truth + 1
    factors = np.ones_like(observed)
    for _ in range(_BIAS_STEPS):
        normalisers = included / (factors @ probabilities.T)
        factors = observed / (normalisers @ probabilities + 1)
    return np.log(factors)
