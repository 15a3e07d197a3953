"""The cross products of a model with large factors, and the solves with its information."""

import numpy as np
from scipy import sparse

from shapdist.kernel import layout
from shapdist.kernel.design import RowTable
from shapdist.kernel.lanes import LANES
from shapdist.kernel.sparse.forms import Forms
from shapdist.kernel.sparse.matrix import SparseProducts
from shapdist.kernel.sparse.solver import SparseSolver
from shapdist.model.compiled.batches import batches_of, by_subset
from shapdist.model.interface import Mixtures, SubsetFits, Vectors

# Test rows can ask for a difference of levels that the training rows leave open, which this ridge settles.
_RIDGE, _STEP_SHARE = 1e-4, 1e-8


class SparseColumnProducts:
    """The `ColumnProducts` of a model with large factors. It keeps its work on the latest vectors."""

    def __init__(self, solver: SparseSolver, products: SparseProducts) -> None:
        self._ranks, self._design, self._products = solver.ranks, solver.design, products
        self._latest: tuple[Vectors, Forms] | None = None

    def quadratic_forms(
        self, members: np.ndarray, vectors: Vectors | Mixtures, is_null: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        multipliers, vectors = vectors if isinstance(vectors, Mixtures) else (None, vectors)
        latest = self._latest
        if latest is None or latest[0] is not vectors:
            latest = self._latest = vectors, Forms(self._products, self._ranks, sparse.csr_array(vectors))
        terms = [self._design.terms_of(each) & (not is_null) for each in members]
        forms = [latest[1].of(each, multipliers) for each in terms]
        return np.array(forms), np.array([self._ranks.span(each).rank for each in terms], float)

    def centred_diagonal(self, means: np.ndarray) -> np.ndarray:
        intercept, products = self._design.intercepts[0], self._products
        is_number = np.zeros(len(means), bool)
        is_number[[block.first for block in self._design.blocks if block.codes < 0]] = True
        means, unit = means * is_number, max(products.diagonal[intercept], 1e-300)
        return (
            products.diagonal - 2 * means * products.matrix[[intercept]].toarray()[0]
        ) / unit + means * means


def sparse_newton_steps(solver: SparseSolver, table: RowTable, fits: SubsetFits) -> np.ndarray:
    """H⁻¹g, (subsets, coefficients), for each fit's gradient g on a table and the information H."""
    steps, design = [], solver.design
    for members, betas in zip(*batches_of(fits), strict=True):
        gradients = solver.passes.sums(table, members[None], betas, layout.GRADIENT)[1:]
        active = [solver.ranks.span(design.terms_of(each) & (not fits.is_null)).active for each in members]
        right = np.broadcast_to(gradients, (len(gradients), LANES))
        steps.append(solver.information.solve(np.column_stack(active), right, _STEP_SHARE, _RIDGE).T)
    return by_subset(np.array(steps), len(fits.members))
