"""Ridge regression on a few trusted features and, optionally, many richer ones."""

from typing import NamedTuple

import numpy as np

from calibrant.stats.arrays import Floats

# Penalties on standardised rich features, as multiples of their number.
PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 10_000.0)


class Linear(NamedTuple):
    intercept: float
    basic: Floats
    rich: Floats

    def __call__(self, basic: Floats, rich: Floats) -> Floats:
        predicted: Floats = np.clip(self.intercept + basic @ self.basic + rich @ self.rich, 0, 1)
        return predicted


def fit_path(basic: Floats, rich: Floats, target: Floats) -> list[Linear]:
    """One model for each penalty, from `basic` (n, b), `rich` (n, r) and `target` (n,). `r` may be 0.

    The basic features are barely penalised. They are taken out of the rest first, so that useless rich features
    shrink away and leave the basic model.
    """
    (few, few_mean, few_scale), (many, many_mean, many_scale) = _standard(basic), _standard(rich)
    centred = target - target.mean()
    explain = np.linalg.solve(few.T @ few + np.eye(few.shape[1]), few.T)
    direct, through = explain @ centred, explain @ many
    many -= few @ through
    residual = centred - few @ direct
    wide = many.shape[1] > len(many)
    spectrum, axes = np.linalg.eigh(many @ many.T if wide else many.T @ many)
    projected = axes.T @ (residual if wide else many.T @ residual)
    models = []
    for penalty in PENALTIES:
        solved = axes @ (projected / (spectrum + penalty * many.shape[1]))
        weights = many.T @ solved if wide else solved
        on_basic, on_rich = (direct - through @ weights) / few_scale, weights / many_scale
        models.append(Linear(float(target.mean() - few_mean @ on_basic - many_mean @ on_rich), on_basic, on_rich))
    return models


def _standard(features: Floats) -> tuple[Floats, Floats, Floats]:
    mean, spread = features.mean(axis=0), features.std(axis=0)
    scale = np.where(spread > 1e-6, spread, np.inf)
    return (features - mean) / scale, mean, scale
