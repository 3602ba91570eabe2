"""Fit the predictors of an answer's error, and compare them on held-out answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.special import ndtr

from calibrant.calibration.file import Edges, ProbeSpec
from calibrant.calibration.trust import Embedder
from calibrant.evidence.columns import Evidence
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.stats.arrays import Bools, Floats, Ints, dense, mean_and_error, positions_by
from calibrant.stats.metrics import auroc, error_curve, resamples
from calibrant.stats.ridge import Linear, fit_path

Bucket = Literal["high", "moderately_high", "medium"]
FeatureSet = Literal["basic", "text", "activations"]

# The share of a bucket's answers that must be decision-grade.
BUCKETS: dict[Bucket, float] = {"high": 0.95, "moderately_high": 0.8, "medium": 0.5}
# Choices: a dozen items for each weight of the simplest predictor, and a cap that bounds the time of a fit.
ITEMS_FOR_PROBE = 100
MOST_ANSWERS = 20_000
# The customary five folds. A quarter of each fold's training part chooses the layer and the penalty.
_FOLDS = 5
_INNER_FOLDS = 4
# Enough separate questions to give each fold five.
_MANY_QUESTIONS = 25
# A choice: a rate from fewer answers is mostly noise.
_FEWEST_IN_BUCKET = 20
# Richer features must cut the squared error by 1%, in a one-sided test that matches a 95% interval.
_ERROR_TO_BEAT = 0.99
_SIGNIFICANCE = 0.025
_INTERVAL = (0.025, 0.975)
# Margins for rounding: past a tie at a bucket's edge, and under which two variances count as none.
_ABOVE_TIE = 1e-9
_NO_VARIANCE = 1e-24


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class ProbeTrial:
    """One feature set's held-out predictions (n,) of the `errors`, and its test against the simpler set.

    `source` is the embedder or the layer that the features come from.
    """

    features: FeatureSet
    source: str | None
    predicted: Floats
    errors: Floats
    units: Ints
    grade: float
    p_value: float | None
    used: bool

    @cached_property
    def figures(self) -> dict[str, Estimate | None]:
        """RMSE, AUROC and Pearson's r."""
        return _figures(self.predicted, self.errors, self.grade, self.units)


class FittedProbes(NamedTuple):
    """`specs` are best first."""

    specs: list[ProbeSpec]
    trials: list[ProbeTrial]


class _Candidates(NamedTuple):
    """A feature set, the answers `at` which it is known, and its matrices to choose among, by their source."""

    features: FeatureSet
    at: Ints
    matrices: dict[str | None, Floats]


def fit_probes(
    evidence: Evidence, basic: Floats, errors: Floats, grade: float, embedder: Embedder | None
) -> FittedProbes:
    """Predictors for one model's answers, given their held-out `basic` features (n, f) and `errors` (n,)."""
    fitted = FittedProbes([], [])
    if evidence.items < ITEMS_FOR_PROBE:
        return fitted
    units = _units(evidence)
    best_so_far = np.empty(len(evidence))
    for features, at, matrices in _candidates(evidence, embedder):
        has_enough_items = len(np.unique(evidence.item[at])) >= ITEMS_FOR_PROBE
        has_two_units_a_fold = len(np.unique(units[at])) >= 2 * _FOLDS
        if not (has_enough_items and has_two_units_a_fold):
            continue
        regression = _Regression(basic[at], matrices, errors[at], dense(units[at]))
        predicted = regression.held_out()
        p_value = _paired_test(best_so_far[at], predicted, errors[at], units[at]) if fitted.specs else None
        source, linear = regression.fit(np.ones(len(at), np.bool_))
        used = p_value is None or p_value < _SIGNIFICANCE
        if used:
            best_so_far[at] = predicted
            spec = ProbeSpec(
                features=features,
                source=source,
                intercept=linear.intercept,
                basic=linear.basic.tolist(),
                rich=linear.rich.tolist(),
                edges=_edges(predicted, errors[at] <= grade),
                question_edges=_question_edges(evidence.take(at), predicted, errors[at] <= grade),
            )
            fitted.specs.insert(0, spec)
        fitted.trials.append(ProbeTrial(features, source, predicted, errors[at], units[at], grade, p_value, used))
    return fitted


@dataclass(frozen=True)
class _Regression:
    basic: Floats
    matrices: dict[str | None, Floats]
    errors: Floats
    units: Ints

    def held_out(self) -> Floats:
        predicted = np.empty(len(self.errors))
        for fold in range(_FOLDS):
            test = self.units % _FOLDS == fold
            source, linear = self.fit(~test)
            predicted[test] = linear(self.basic[test], self.matrices[source][test])
        return predicted

    def fit(self, train: Bools) -> tuple[str | None, Linear]:
        """Choose the source and the penalty on an inner validation split, then fit on all of `train`."""
        check = train.copy()
        check[train] = dense(self.units[train]) % _INNER_FOLDS == 0
        losses = {}
        for source, rich in self.matrices.items():
            for step, linear in enumerate(self._path(source, train & ~check)):
                misses = linear(self.basic[check], rich[check]) - self.errors[check]
                losses[source, step] = np.square(misses).sum()
        source, step = min(losses, key=losses.__getitem__)
        return source, self._path(source, train)[step]

    def _path(self, source: str | None, among: Bools) -> list[Linear]:
        return fit_path(self.basic[among], self.matrices[source][among].astype(np.float64), self.errors[among])


def _units(evidence: Evidence) -> Ints:
    """What stays whole in a fold: an item, or among many questions, all that questions and items link together."""
    items = dense(evidence.item)
    # A graph whose nodes are the items and then the questions, with an edge for each answer.
    questions = dense(evidence.question) + items.max() + 1
    nodes = int(questions.max()) + 1
    edges = coo_array((np.ones(len(items)), (items, questions)), shape=(nodes, nodes))
    component_count, component = csgraph.connected_components(edges.tocsr(), directed=False)
    linked = component[items].astype(np.int64)
    each_fits_a_fold = np.bincount(linked).max() <= len(items) / _FOLDS
    return linked if component_count >= _MANY_QUESTIONS and each_fits_a_fold else items


def _candidates(evidence: Evidence, embedder: Embedder | None) -> Iterator[_Candidates]:
    """From the simplest feature set to the richest."""
    yield _Candidates("basic", np.arange(len(evidence)), {None: np.empty((len(evidence), 0))})

    known = [evidence.catalogue.features[code] for code in evidence.features.tolist()]
    texts = {at: features.text for at, features in enumerate(known) if features.text}
    if embedder and texts:
        yield _Candidates("text", np.array(list(texts)), {embedder.name: embedder.embed(list(texts.values()))})

    layers = {at: features.layers for at, features in enumerate(known) if features.layers}
    if layers:
        shapes = {at: tuple(sorted((name, len(values)) for name, values in own.items())) for at, own in layers.items()}
        ((usual_shape, _),) = Counter(shapes.values()).most_common(1)
        having = [at for at, shape in shapes.items() if shape == usual_shape]
        matrices: dict[str | None, Floats] = {
            name: np.array([layers[at][name] for at in having]) for name, _ in usual_shape
        }
        yield _Candidates("activations", np.array(having), matrices)


def _paired_test(simple: Floats, rich: Floats, errors: Floats, units: Ints) -> float:
    """The one-sided p-value that the richer predictions have the lower squared error."""
    gains = _ERROR_TO_BEAT * np.square(simple - errors) - np.square(rich - errors)
    gain, error = mean_and_error(gains, units)
    return float(ndtr(-gain / error)) if error else 1.0


def _question_edges(evidence: Evidence, predicted: Floats, good: Bools) -> dict[str, Edges]:
    """A bucket that holds on average may not hold for a hard question, so each with enough labels earns its own."""
    return {
        evidence.key_at(at[0]).question.identity: _edges(predicted[at], good[at])
        for at in positions_by(evidence.question)
        if len(np.unique(evidence.item[at])) >= ITEMS_FOR_QUESTION
    }


def _edges(predicted: Floats, good: Bools) -> Edges:
    """Each bucket takes the longest run of the remaining answers that meets its rate with room to spare.

    The longest run is partly luck, so the room is one more failure and a standard error.
    """
    edges: Edges = {}
    for name, rate in BUCKETS.items():
        if len(predicted) < _FEWEST_IN_BUCKET:
            break
        cuts, share, bad = error_curve(-predicted, good.astype(np.float64))
        count = share * len(predicted)
        meets_rate = count * (1 - bad) >= rate * (count + 1) + np.sqrt(count * rate * (1 - rate))
        earned = np.flatnonzero(meets_rate & (count >= _FEWEST_IN_BUCKET))
        if len(earned):
            edges[name] = min(1.0, float(-cuts[earned[-1]]) + _ABOVE_TIE)
            remaining = predicted > edges[name]
            predicted = predicted[remaining]
            good = good[remaining]
    return edges


def _figures(predicted: Floats, errors: Floats, grade: float, units: Ints) -> dict[str, Estimate | None]:
    order = np.argsort(predicted)
    predicted = predicted[order]
    errors = errors[order]
    poor = (errors > grade).astype(np.float64)
    squared = np.square(predicted - errors)

    def measure(counts: Ints) -> dict[str, float | None]:
        covariance = np.cov(predicted, errors, aweights=counts, bias=True)
        variances = covariance[0, 0] * covariance[1, 1]
        return {
            "rmse": np.sqrt(squared @ counts / counts.sum()),
            "auroc": auroc(predicted, poor, counts),
            "pearson": covariance[0, 1] / np.sqrt(variances) if variances > _NO_VARIANCE else None,
        }

    draws = [measure(counts) for counts in resamples(units[order])]
    figures: dict[str, Estimate | None] = {}
    for name, value in measure(np.ones_like(units)).items():
        figures[name] = None
        if value is not None:
            drawn = [figure for draw in draws if (figure := draw[name]) is not None]
            low, high = np.quantile([value, *drawn], _INTERVAL)
            figures[name] = Estimate(float(value), float(low), float(high))
    return figures
