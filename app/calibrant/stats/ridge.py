"""Ridge regression on a few trusted features and, optionally, many richer ones."""

from typing import NamedTuple

import numpy as np

from calibrant.stats.arrays import Floats

# Penalties on standardised rich features, as multiples of their number. A choice of grid; the last all but drops them.
PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 10_000.0)
# A numerical tolerance: a feature with no more standard deviation than this is constant, and gets no weight.
_SMALLEST_SPREAD = 1e-6


class Linear(NamedTuple):
    intercept: float
    basic: Floats
    rich: Floats

    def __call__(self, basic: Floats, rich: Floats) -> Floats:
        """Features (n, b) and (n, r) give predictions (n,) between 0 and 1."""
        predicted: Floats = np.clip(self.intercept + basic @ self.basic + rich @ self.rich, 0, 1)
        return predicted


def fit_path(basic: Floats, rich: Floats, target: Floats) -> list[Linear]:
    """One model for each penalty, from `basic` (n, b), `rich` (n, r) and `target` (n,). `r` may be 0.

    The basic features are barely penalised. They are taken out of the rest first, so that useless rich features
    shrink away and leave the basic model.
    """
    few, basic_mean, basic_scale = _standardise(basic)
    many, rich_mean, rich_scale = _standardise(rich)
    rich_count = many.shape[1]
    centred = target - target.mean()

    # Regress the target and the rich features on the basic ones, with a penalty of one, and keep what is left.
    regress_on_basic = np.linalg.solve(few.T @ few + np.eye(few.shape[1]), few.T)
    target_on_basic = regress_on_basic @ centred
    rich_on_basic = regress_on_basic @ many
    many -= few @ rich_on_basic
    residual = centred - few @ target_on_basic

    # One decomposition serves every penalty. It is of the smaller Gram matrix: (n, n) or (r, r).
    wide = rich_count > len(many)
    if wide:
        spectrum, axes = np.linalg.eigh(many @ many.T)
        projected = axes.T @ residual
    else:
        spectrum, axes = np.linalg.eigh(many.T @ many)
        projected = axes.T @ (many.T @ residual)

    models = []
    for penalty in PENALTIES:
        solved = axes @ (projected / (spectrum + penalty * rich_count))
        standard_weights = many.T @ solved if wide else solved
        basic_weights = (target_on_basic - rich_on_basic @ standard_weights) / basic_scale
        rich_weights = standard_weights / rich_scale
        intercept = float(target.mean() - basic_mean @ basic_weights - rich_mean @ rich_weights)
        models.append(Linear(intercept=intercept, basic=basic_weights, rich=rich_weights))
    return models


def _standardise(features: Floats) -> tuple[Floats, Floats, Floats]:
    """Features (n, f) at a mean of zero and a spread of one, with the mean (f,) and scale (f,) that they had."""
    mean = features.mean(axis=0)
    spread = features.std(axis=0)
    scale = np.where(spread > _SMALLEST_SPREAD, spread, np.inf)
    return (features - mean) / scale, mean, scale
