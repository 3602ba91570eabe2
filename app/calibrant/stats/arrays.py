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
    """Scale the last axis to sum to one."""
    shares: Floats = weights / np.add.reduce(weights, axis=-1, keepdims=True)
    return shares


def softmax(logits: Floats) -> Floats:
    return normalised(np.exp(logits - np.maximum.reduce(logits, axis=-1, keepdims=True)))


def pick(matrix: Floats, columns: Ints) -> Floats:
    """One entry from each row: (n, k) and (n,) give (n,)."""
    return matrix[np.arange(len(matrix)), columns]


def dense(codes: Ints) -> Ints:
    """Renumber codes as 0, 1, 2… in their sorted order."""
    return np.unique(codes, return_inverse=True)[1]


def positions_by(*codes: Ints) -> list[Ints]:
    """The positions of each distinct combination of codes, in order within each."""
    order = np.lexsort(codes[::-1])
    changes = np.any([np.diff(code[order]) != 0 for code in codes], axis=0)
    return np.split(order, np.flatnonzero(changes) + 1) if len(order) else []


def first_of_each(codes: Ints) -> Ints:
    """Where each distinct code first stands, in order."""
    return np.sort(np.unique(codes, return_index=True)[1])


def mean_and_error(values: Floats, items: Ints) -> tuple[float, float]:
    """A mean and its standard error, with the values of one item counted as dependent."""
    mean = float(values.mean())
    totals = np.bincount(dense(items), values - mean)
    if len(totals) < 2:
        return mean, np.inf
    return mean, float(np.sqrt(totals @ totals * len(totals) / (len(totals) - 1)) / len(values))
