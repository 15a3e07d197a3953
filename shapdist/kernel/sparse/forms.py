"""Quadratic forms v'M⁻¹v of thousands of sparse vectors, over each subset's columns.

A form is that over the subset's large factors, plus that over its narrow columns with those factors
partialled out. The second is exact. The first would take a solve for each vector, so the vectors are summed,
with random signs, into a few. That keeps the expected sum of the forms, and of the squares of v'M⁻¹u.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from shapdist.cholesky import cholesky_in_order
from shapdist.kernel.sparse.matrix import SparseProducts
from shapdist.kernel.sparse.ranks import Factors, Ranks

# Folding adds at most 1 over this to the variance of a large factor's chance gain.
_FOLDS = 32
# The shares of their squared residuals that the solves leave, for the folds and for the narrow columns.
_FOLD_SHARE, _COLUMN_SHARE = 1e-7, 1e-13
# A column with less than this share of its information left has none. A like ridge keeps solves finite.
_NO_INFORMATION, _RIDGE = 1e-9, 1e-11


@dataclass(frozen=True)
class _Absorbed:
    """The vectors under one set of large factors.

    Attributes
    ----------
    own : each vector's form over those factors.
    between : u'M⁻¹v for two different folds u and v, scaled up for the pairs of vectors that share a fold.
    projections, products : the vectors, (narrow columns, vectors), and M, with the factors partialled out.
    """

    own: np.ndarray
    between: np.ndarray
    projections: np.ndarray
    products: np.ndarray


class Forms:
    """The forms of some vectors, (vectors, coefficients), in one matrix."""

    def __init__(self, matrix: SparseProducts, ranks: Ranks, vectors: sparse.csr_array) -> None:
        self._matrix, self._ranks, self._vectors = matrix, ranks, vectors
        self._absorbed: dict[Factors, _Absorbed] = {}

    def _absorb(self, factors: Factors) -> _Absorbed:
        matrix, vectors, columns = self._matrix, self._vectors, self._ranks.columns
        absorbed, count = matrix.absorbing(factors), vectors.shape[0]
        folds, signs = min(count, _FOLDS), np.random.default_rng(0).choice([-1.0, 1.0], count)
        folded = (sparse.csr_array((signs, (np.arange(count) % folds, np.arange(count)))) @ vectors).toarray()
        products = folded @ matrix.solve(absorbed, folded.T, _FOLD_SHARE, _RIDGE)
        own, between = products.diagonal(), products - np.diag(products.diagonal())
        if count > folds:
            # The forms in M's diagonal are known for every vector, and serve as a control variate.
            is_level = absorbed & ~matrix.absorbing(()) if factors else absorbed
            inverses = np.divide(
                is_level, matrix.diagonal, out=np.zeros(len(is_level)), where=matrix.diagonal > 0
            )
            ratio = own.sum() / max((np.square(folded) @ inverses).sum(), 1e-300)
            own = ratio * (vectors.power(2) @ inverses)
            between *= np.sqrt((count - 1) / (count - count / folds))
        left, partialled = matrix.partialled(absorbed, columns, _COLUMN_SHARE, _RIDGE)
        sizes = np.sqrt(matrix.diagonal[columns].clip(1e-300))
        return _Absorbed(own, between, (vectors @ left / sizes).T, partialled / sizes / sizes[:, None])

    def of(self, has_term: np.ndarray, multipliers: np.ndarray | None = None) -> np.ndarray:
        """Each vector's form over those terms' columns, or that of each row of ``multipliers @ vectors``.

        The multipliers must be independent, with mean 0 and variance 1.
        """
        factors, held = self._ranks.factors_of(has_term), self._ranks.narrow_of(has_term)
        if factors not in self._absorbed:
            self._absorbed[factors] = self._absorb(factors)
        found = self._absorbed[factors]
        kept, root = cholesky_in_order(found.products[np.ix_(held, held)], _NO_INFORMATION)
        whitened = linalg.solve_triangular(root, found.projections[held[kept]], lower=True)
        if multipliers is None:
            return found.own + np.square(whitened).sum(axis=0)
        of_folds = multipliers[:, : len(found.between)]
        large = np.square(multipliers) @ found.own + ((of_folds @ found.between) * of_folds).sum(axis=1)
        return large + np.square(multipliers @ whitened.T).sum(axis=1)
