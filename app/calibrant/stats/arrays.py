"""Array types, and the small operations that several statistics share."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

# What JevOss takes a probability of zero to be.
TINY = 1e-12


def normalised(weights: Floats) -> Floats:
    """Scale `weights` (…, k) so that the last axis sums to one."""
    shares: Floats = weights / np.add.reduce(weights, axis=-1, keepdims=True)
    return shares


def softmax(logits: Floats) -> Floats:
    """Logits (…, k) give probabilities (…, k). The largest is taken off first, so that none overflows."""
    return normalised(np.exp(logits - np.maximum.reduce(logits, axis=-1, keepdims=True)))


def pick(matrix: Floats, columns: Ints) -> Floats:
    """One entry from each row: (n, k) and (n,) give (n,)."""
    return matrix[np.arange(len(matrix)), columns]


def dense(codes: Ints) -> Ints:
    """Renumber codes (n,) as 0, 1, 2… in their sorted order."""
    return np.unique(codes, return_inverse=True)[1]


def positions_by(*codes: Ints) -> list[Ints]:
    """The positions of each distinct combination of codes, all (n,), in order within each."""
    order = np.lexsort(codes[::-1])
    if not len(order):
        return []
    changes = np.any([np.diff(code[order]) != 0 for code in codes], axis=0)
    return np.split(order, np.flatnonzero(changes) + 1)


def first_of_each(codes: Ints) -> Ints:
    """Where each distinct one of the codes (n,) first stands, in order."""
    _, firsts = np.unique(codes, return_index=True)
    return np.sort(firsts)


def equal_mass_bands(values: Floats, weights: Floats, count: int, tolerance: float = 0.0) -> Ints:
    """A band (n,) for each of the values (n,), from the lowest up. Those that tie, within the tolerance, share one."""
    order = np.argsort(values, kind="stable")
    mass_below = np.concatenate([[0], np.cumsum(weights[order])])
    rank = np.searchsorted(values[order], values - tolerance)
    return dense((count * mass_below[rank] / mass_below[-1]).astype(np.int64))


def mean_and_error(values: Floats, items: Ints, weights: Floats | None = None) -> tuple[float, float]:
    """The mean of `values` (n,) and its standard error, with the values of one item counted as dependent."""
    if weights is None:
        weights = np.ones(len(values))
    mean = float(np.average(values, weights=weights))
    item_deviations = np.bincount(dense(items), (values - mean) * weights)
    item_count = len(item_deviations)
    if item_count < 2:
        return mean, np.inf
    variance_of_sum = item_deviations @ item_deviations * item_count / (item_count - 1)
    return mean, float(np.sqrt(variance_of_sum) / weights.sum())
