"""Summarise traffic as the baseline that drift is measured from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from calibrant.calibration.file import Baseline
from calibrant.wire.jsontext import plain

Signal: TypeAlias = Literal["confidence", "choice", "language", "model"]

OTHER = "(other)"
# A choice: few enough that each band of a small baseline still holds answers.
_CONFIDENCE_BANDS = 5
# An edge lies this far below its quantile, so that answers which tie there all fall on one side of it.
_BELOW_TIE = 1e-9
_MOST_CATEGORIES = 100
_LONGEST_NAME = 100


def summarise(signals: Mapping[Signal, Sequence[Any]], size: int) -> Baseline:
    """`confidence` holds raw top probabilities, and the other signals hold names."""
    edges: list[float] = []
    if "confidence" in signals:
        edges = np.unique(np.clip(band_edges(signals["confidence"]), 0, 1)).tolist()
    counts = {signal: _counted(categories(signal, values, edges)) for signal, values in signals.items()}
    return Baseline(size=size, edges=edges, counts=counts)


def band_edges(confidence: Sequence[float]) -> list[float]:
    """Where to divide confidences into bands of equal mass."""
    shares = np.arange(1, _CONFIDENCE_BANDS) / _CONFIDENCE_BANDS
    edges: list[float] = (np.quantile(confidence, shares) - _BELOW_TIE).tolist()
    return edges


def categories(signal: Signal, values: Sequence[Any], edges: list[float]) -> list[str]:
    if signal == "confidence":
        return list(map(str, np.searchsorted(edges, values).tolist()))
    if signal == "language":
        # A region is not another language.
        names = {value: value.partition("-")[0] for value in set(values)}
    else:
        names = {value: plain(value[:_LONGEST_NAME]) for value in set(values)}
    return [names[value] for value in values]


def _counted(names: list[str]) -> dict[str, int]:
    """Commonest first, with the rarest counted together."""
    counted = Counter(names)
    ranked = sorted(counted, key=lambda name: (-counted[name], name))
    counts = {name: counted[name] for name in ranked[:_MOST_CATEGORIES]}
    if rest := sum(counted[name] for name in ranked[_MOST_CATEGORIES:]):
        counts[OTHER] = counts.get(OTHER, 0) + rest
    return counts
