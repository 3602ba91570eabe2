"""Fit the weights of a softmax over options: a conditional logit, by Newton's method with lower bounds."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from calibrant.stats.arrays import Floats, Ints, softmax

_CONVERGED = 1e-3


@dataclass(frozen=True)
class Design:
    """Answers of any widths, end to end: `terms` (d, cells), `truth` (cells,), and each answer's `widths` (n,)."""

    terms: Floats
    truth: Floats
    widths: Ints

    def curvature(self, weights: Floats) -> tuple[float, Floats, Floats]:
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


def fit_weights(parts: list[Design], prior: Prior, start: Floats, steps: int = 40) -> Floats:
    """The most probable weights given all the parts, after at most `steps` passes over them."""
    weights = accepted = start
    best = np.inf
    for _ in range(steps):
        offset = weights - prior.centre
        loss, gradient = prior.precision @ offset**2 / 2, prior.precision * offset
        hessian = np.diag(prior.precision)
        for part in parts:
            more = part.curvature(weights)
            loss, gradient, hessian = loss + more[0], gradient + more[1], hessian + more[2]
        if loss > best:
            weights = accepted + (weights - accepted) / 4
            continue
        accepted, best = weights, loss
        weights = _bounded_step(weights, gradient, hessian, prior.lowest)
        if gradient @ (accepted - weights) < _CONVERGED:
            break
    return weights


def _bounded_step(weights: Floats, gradient: Floats, hessian: Floats, lowest: Floats) -> Floats:
    """Minimise the local quadratic above the bounds, as a non-negative least-squares problem."""
    root = np.linalg.cholesky(hessian)
    target = root.T @ (weights - lowest) - np.linalg.solve(root, gradient)
    return lowest + nnls(root.T, target, maxiter=200)[0]


def fit_bias(logits: Floats, truth: Floats, steps: int = 6) -> Floats:
    """A shift (k,) for `logits` (n, k) that brings each option's expected count towards its true one.

    Iterative scaling, with one imaginary answer on both sides to shrink rare options towards no shift.
    """
    observed = truth.sum(axis=0) + 1
    odds = softmax(logits)
    factor = np.ones(logits.shape[1])
    for _ in range(steps):
        factor = observed / ((1 / (odds @ factor)) @ odds + 1)
    return np.log(factor)
