"""Ridge regression on sparse features, solved over the examples, with exact predictions that leave out each unit."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack
from scipy.sparse import csr_array

from calibrant.stats.arrays import Ints, dense

Singles: TypeAlias = NDArray[np.float32]
Sparse: TypeAlias = "csr_array[np.float32]"

# A feature in more than this share of the examples is quicker in a dense product than in a sparse one.
_DENSE_SHARE = 0.05
# Rows or columns that are multiplied at once, which bounds the memory beside the kernel.
_AT_ONCE = 1000


class KernelRidge:
    """`features` are (n, f) and `targets` (n, t). An example with a higher penalty (n,) counts for less."""

    def __init__(self, features: Sparse, targets: Singles, penalties: Singles) -> None:
        self._features = features
        self._targets = targets
        kernel = _lower_gram(features)
        kernel[np.diag_indices(len(kernel))] += penalties
        self._factor, _ = lapack.spotrf(kernel, lower=True, overwrite_a=True)
        self._duals, _ = lapack.spotrs(self._factor, targets, lower=True)

    def weights(self) -> Singles:
        """(f, t)."""
        weights: Singles = self._features.T @ self._duals
        return weights

    def held_out(self, units: Ints) -> Singles:
        """Each example's prediction (n, t) by the fit that lacks its whole unit (n,).

        With A the inverse of the penalised kernel, a unit's residuals are its block of A, inverted, times its duals.
        """
        inverse_factor, _ = lapack.strtri(self._factor, lower=True)
        columns = inverse_factor.T
        codes = dense(units)
        sizes = np.bincount(codes)[codes]
        by_unit = np.lexsort((codes, sizes))
        predictions = self._targets.copy()
        for size in np.unique(sizes).tolist():
            members = by_unit[sizes[by_unit] == size].reshape(-1, size)
            for some in np.array_split(members, 1 + members.size // _AT_ONCE):
                own = columns[some]
                blocks = own @ own.transpose(0, 2, 1)
                predictions[some] -= np.linalg.solve(blocks, self._duals[some])
        return predictions


def _lower_gram(features: Sparse) -> Singles:
    """The inner products (n, n) of the rows, in Fortran's order. Only the lower triangle is right."""
    count = features.shape[0]
    is_dense = np.bincount(features.indices, minlength=features.shape[1]) > _DENSE_SHARE * count
    gram = np.zeros((count, count), np.float32, order="F")
    rare: Any = features[:, np.flatnonzero(~is_dense)]
    for start in range(0, count, _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        gram.T[part, start:] = (rare[part] @ rare[start:].T).toarray()
    frequent = np.flatnonzero(is_dense)
    for start in range(0, len(frequent), _AT_ONCE):
        columns = features[:, frequent[start : start + _AT_ONCE]].toarray(order="F")
        gram = blas.ssyrk(1.0, columns, beta=1.0, c=gram, lower=True, overwrite_c=True)
    return gram
