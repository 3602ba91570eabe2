"""Fit the predictors of an answer's error, and compare them on held-out answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.special import ndtr

from calibrant.calibration.file import ProbeSpec
from calibrant.calibration.trust import Embedder
from calibrant.fitting.sample import Sample
from calibrant.stats.arrays import Bools, Floats, Ints, dense, mean_and_error
from calibrant.stats.metrics import auroc, error_curve, resamples
from calibrant.stats.ridge import Linear, fit_path

# The share of a bucket's answers that must be decision-grade.
BUCKETS: dict[Literal["high", "moderately_high", "medium"], float] = {
    "high": 0.95,
    "moderately_high": 0.8,
    "medium": 0.5,
}
ITEMS_FOR_PROBE = 100
MOST_ANSWERS = 20_000
_FOLDS = 5
_MANY_QUESTIONS = 25
_FEWEST_IN_BUCKET = 20
_SIGNIFICANCE = 0.025

Features = Literal["basic", "text", "activations"]


@dataclass(frozen=True)
class Trial:
    """One feature set's held-out figures, each as (estimate, low, high), and its test against the simpler set."""

    features: Features
    source: str | None
    answers: int
    figures: dict[str, tuple[float, float, float] | None]
    p_value: float | None
    used: bool


def fit_probes(
    sample: Sample, basic: Floats, errors: Floats, grade: float, embedder: Embedder | None
) -> tuple[list[ProbeSpec], list[Trial]]:
    """Predictors, best first, for one model's answers, given their held-out `basic` (n, f) and `errors` (n,)."""
    if sample.items < ITEMS_FOR_PROBE:
        return [], []
    units = _units(sample)
    specs: list[ProbeSpec] = []
    trials, simpler = [], np.empty(len(sample))
    for features, at, sources in _feature_sets(sample, embedder):
        if len(np.unique(sample.item[at])) < ITEMS_FOR_PROBE or len(np.unique(units[at])) < 2 * _FOLDS:
            continue
        problem = _Problem(basic[at], sources, errors[at], dense(units[at]))
        predicted = problem.held_out()
        p_value = _paired_test(simpler[at], predicted, errors[at], units[at]) if specs else None
        source, model = problem.fit(np.ones(len(at), np.bool_))
        if used := p_value is None or p_value < _SIGNIFICANCE:
            simpler[at] = predicted
            spec = ProbeSpec(
                features=features,
                source=source,
                intercept=model.intercept,
                basic=model.basic.tolist(),
                rich=model.rich.tolist(),
                edges=_edges(predicted, errors[at] <= grade),
            )
            specs.insert(0, spec)
        figures = _figures(predicted, errors[at], grade, units[at])
        trials.append(Trial(features, source, len(at), figures, p_value, used))
    return specs, trials


@dataclass(frozen=True)
class _Problem:
    basic: Floats
    sources: dict[str | None, Floats]
    errors: Floats
    units: Ints

    def held_out(self) -> Floats:
        predicted = np.empty(len(self.errors))
        for fold in range(_FOLDS):
            test = self.units % _FOLDS == fold
            source, model = self.fit(~test)
            predicted[test] = model(self.basic[test], self.sources[source][test])
        return predicted

    def fit(self, train: Bools) -> tuple[str | None, Linear]:
        """Choose the source and the penalty on an inner validation split, then fit on all of `train`."""
        check = train.copy()
        check[train] = dense(self.units[train]) % 4 == 0
        losses = {
            (source, step): np.square(model(self.basic[check], rich[check]) - self.errors[check]).sum()
            for source, rich in self.sources.items()
            for step, model in enumerate(self._path(source, train & ~check))
        }
        source, step = min(losses, key=losses.__getitem__)
        return source, self._path(source, train)[step]

    def _path(self, source: str | None, among: Bools) -> list[Linear]:
        return fit_path(self.basic[among], self.sources[source][among].astype(np.float64), self.errors[among])


def _units(sample: Sample) -> Ints:
    """What stays whole in a fold: an item, or among many questions, all that questions and items link together."""
    items, questions = dense(sample.item), dense(sample.question)
    size = int(items.max() + questions.max()) + 2
    links = coo_array((np.ones(len(items)), (items, items.max() + 1 + questions)), shape=(size, size))
    count, component = csgraph.connected_components(links.tocsr(), directed=False)
    linked = component[items].astype(np.int64)
    return linked if count >= _MANY_QUESTIONS and np.bincount(linked).max() <= len(items) / _FOLDS else items


def _feature_sets(
    sample: Sample, embedder: Embedder | None
) -> Iterator[tuple[Features, Ints, dict[str | None, Floats]]]:
    """Each feature set from simplest to richest, the answers that have it, and its candidate matrices."""
    yield "basic", np.arange(len(sample)), {None: np.empty((len(sample), 0))}
    details = sample.details
    texts = {at: detail.text for at, detail in enumerate(details) if detail.text}
    if embedder and texts:
        yield "text", np.array(list(texts)), {embedder.name: embedder.embed(list(texts.values()))}
    layers = {at: detail.activations for at, detail in enumerate(details) if detail.activations}
    shapes = {at: tuple(sorted((name, len(values)) for name, values in each.items())) for at, each in layers.items()}
    for usual, _ in Counter(shapes.values()).most_common(1):
        having = [at for at, shape in shapes.items() if shape == usual]
        yield (
            "activations",
            np.array(having),
            {name: np.array([layers[at][name] for at in having]) for name, _ in usual},
        )


def _paired_test(simple: Floats, rich: Floats, errors: Floats, units: Ints) -> float:
    """The one-sided p-value that the richer predictions have the lower squared error. Under 1% is no gain."""
    gain, error = mean_and_error(0.99 * np.square(simple - errors) - np.square(rich - errors), units)
    return float(ndtr(-gain / error)) if error else 1.0


def _edges(predicted: Floats, good: Bools) -> dict[Literal["high", "moderately_high", "medium"], float]:
    """Each bucket takes the longest run of the remaining answers that meets its rate with one more failure."""
    edges = {}
    for name, rate in BUCKETS.items():
        if len(predicted) < _FEWEST_IN_BUCKET:
            break
        cuts, share, bad = error_curve(-predicted, good.astype(np.float64))
        count = share * len(predicted)
        earned = np.flatnonzero((count >= _FEWEST_IN_BUCKET) & (count * (1 - bad) >= rate * (count + 1)))
        if len(earned):
            edges[name] = edge = min(1.0, float(-cuts[earned[-1]]) + 1e-9)
            predicted, good = predicted[predicted > edge], good[predicted > edge]
    return edges


def _figures(
    predicted: Floats, errors: Floats, grade: float, units: Ints
) -> dict[str, tuple[float, float, float] | None]:
    order = np.argsort(predicted)
    predicted, errors = predicted[order], errors[order]
    poor, squared = (errors > grade).astype(np.float64), np.square(predicted - errors)

    def measure(counts: Ints) -> tuple[float | None, ...]:
        (a, both), (_, b) = np.cov(predicted, errors, aweights=counts, bias=True)
        pearson = both / np.sqrt(a * b) if a * b > 1e-24 else None
        return np.sqrt(squared @ counts / counts.sum()), auroc(predicted, poor, counts), pearson

    draws = zip(*map(measure, resamples(units[order])), strict=True)
    found: dict[str, tuple[float, float, float] | None] = {}
    for name, estimate, values in zip(("rmse", "auroc", "pearson"), measure(np.ones_like(units)), draws, strict=True):
        found[name] = None
        if estimate is not None:
            low, high = np.quantile([estimate, *(value for value in values if value is not None)], [0.025, 0.975])
            found[name] = float(estimate), float(low), float(high)
    return found
