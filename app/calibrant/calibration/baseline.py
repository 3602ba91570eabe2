"""Summarise traffic as the baseline that drift is measured from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from calibrant.calibration.file import Baseline
from calibrant.wire.jsontext import plain

Signal: TypeAlias = Literal["confidence", "choice", "language", "model"]

OTHER = "(other)"
_CONFIDENCE_BANDS = 5
_MOST_CATEGORIES = 100


def summarise(signals: Mapping[Signal, Sequence[Any]], size: int) -> Baseline:
    """`confidence` holds raw top probabilities, and the other signals hold names."""
    edges: list[float] = []
    if "confidence" in signals:
        quantiles = np.quantile(signals["confidence"], np.arange(1, _CONFIDENCE_BANDS) / _CONFIDENCE_BANDS)
        edges = np.unique(np.clip(quantiles - 1e-9, 0, 1)).tolist()
    counts = {}
    for signal, values in signals.items():
        counted = Counter(categories(signal, values, edges))
        ranked = sorted(counted, key=lambda name: (-counted[name], name))
        counts[signal] = {name: counted[name] for name in ranked[:_MOST_CATEGORIES]}
        if rest := sum(counted[name] for name in ranked[_MOST_CATEGORIES:]):
            counts[signal][OTHER] = counts[signal].get(OTHER, 0) + rest
    return Baseline(size=size, edges=edges, counts=counts)


def categories(signal: Signal, values: Sequence[Any], edges: list[float]) -> list[str]:
    if signal == "confidence":
        return list(map(str, np.searchsorted(edges, values).tolist()))
    # A region is not another language.
    names = {value: value.partition("-")[0] if signal == "language" else plain(value[:100]) for value in set(values)}
    return [names[value] for value in values]
