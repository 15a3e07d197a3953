"""X'WX as a sparse matrix, and the linear systems over some of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from scipy import sparse

from shapdist.chunks import chunks
from shapdist.errors import FitError
from shapdist.kernel.design import INTERCEPT, OFFSET, CoefficientBlock, Design, RowTable
from shapdist.kernel.lanes import LANES
from shapdist.kernel.sparse.conjugate import Preconditioner, Product, product_with, solve, vector_of
from shapdist.kernel.sums import level_sums, sparse_level_sums

# An eigenvalue counts as this unless so many iterations pin it down.
LEAST_EIGENVALUE, _LANCZOS_STEPS = 1e-7, 400
# The narrow columns take this much of a ridge. They need little, and may be nearly collinear.
_NARROW_RIDGE = 1e-5
_FEW_LEVELS, _SUMMED_ROWS = 1000, 2**14


def _block_products(
    table: RowTable, row: CoefficientBlock, column: CoefficientBlock, weights: np.ndarray
) -> sparse.coo_array:
    """The cross products of two blocks, under weights that hold any numbers of the second."""
    if row is column and row.codes >= 0:
        return sparse.diags_array(level_sums(table, row, weights)[:, 0], format="coo")
    levels = table.columns[column.codes] if column.codes >= 0 else None
    if row.codes < 0 and column.width <= _FEW_LEVELS:
        # Rounding grows with the length of a sum, and must stay under the alias tolerance.
        own = replace(table, columns=(table.columns[row.values],) if row.values >= 0 else ())
        block = row._replace(values=min(row.values, 0))
        return sparse.coo_array(
            sum(
                level_sums(
                    own.take(some),
                    block,
                    weights[some],
                    None if levels is None else levels[some],
                    column.width,
                )
                for some in chunks(len(table), _SUMMED_ROWS)
            )
        )
    if levels is None:
        return sparse.coo_array(level_sums(table, row, weights))
    return sparse_level_sums(table, row, weights, levels, column.width).tocoo()


@dataclass(frozen=True)
class SparseProducts:
    """The cross products of a design's columns. Those of two sets of rows add up to those of both."""

    design: Design
    matrix: sparse.csr_array

    @classmethod
    def of(cls, design: Design, table: RowTable, weights: dict[tuple[int, int], np.ndarray]) -> Self:
        """``weights`` holds the rows' weights for pairs of linear predictors, the later one first."""
        blocks = [block for block in design.blocks if block.term != OFFSET]
        rows, columns, cells = [], [], []
        for column, row in combinations_with_replacement(blocks, 2):
            if (own := weights.get((row.predictor, column.predictor))) is None:
                continue
            found = _block_products(
                table, row, column, own * table.numbers(column) if column.values >= 0 else own
            )
            rows.append(found.row.astype(np.int32) + np.int32(row.first))
            columns.append(found.col.astype(np.int32) + np.int32(column.first))
            cells.append(found.data / 2 if row is column else found.data)
        places = np.concatenate(rows), np.concatenate(columns)
        half = sparse.csr_array((np.concatenate(cells), places), (design.columns,) * 2)
        return cls(design, sparse.csr_array(half + half.T))

    @classmethod
    def gram(cls, design: Design, table: RowTable, weights: np.ndarray) -> Self:
        """Columns of two linear predictors have the product 0."""
        return cls.of(design, table, {(each, each): weights for each in range(design.predictor_count)})

    def __add__(self, other: Self) -> Self:
        return type(self)(self.design, self.matrix + other.matrix)

    def with_added(self, diagonal: np.ndarray) -> Self:
        return type(self)(self.design, self.matrix + sparse.diags_array(diagonal, format="csr"))

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.matrix.diagonal()

    @cached_property
    def corner(self) -> np.ndarray:
        """The block of the narrow columns."""
        narrow = self.design.narrow
        return self.matrix[narrow][:, narrow].toarray()

    def _system(self, active: np.ndarray, ridge: float = 0.0) -> tuple[Product, Preconditioner]:
        size, diagonal = self.design.columns, np.abs(self.diagonal)
        active = np.broadcast_to(active.reshape(size, -1) & (diagonal > 0)[:, None], (size, LANES))
        by_lane = np.broadcast_to(diagonal[:, None], active.shape)
        preconditioner = Preconditioner.of(self.design, by_lane, active, self.corner)
        # Leaving out the rows that no lane needs saves their time.
        matrix, needed = self.matrix, active.any(axis=1)
        if not needed.all() or ridge:
            kept = sparse.diags_array(needed.astype(float), format="csr")
            added = ridge * diagonal
            added[self.design.narrow] *= _NARROW_RIDGE
            matrix = kept @ matrix @ kept + sparse.diags_array(added, format="csr")
        return product_with(matrix), preconditioner

    def solve(self, active: np.ndarray, right: np.ndarray, share: float, ridge: float = 0.0) -> np.ndarray:
        """M⁻¹ times the columns of ``right``, until that ``share`` of the squared residual is left.

        M has the coefficients that are ``active``: for all alike, or by lane for eight columns. A ``ridge``,
        as a share of the diagonal, gives a solution to a system that has none.
        """
        product, preconditioner = self._system(active, ridge)
        size, result = len(right), np.empty(right.shape)
        for some in chunks(right.shape[1], LANES):
            lanes, width = vector_of(0.0, size), right[:, some].shape[1]
            lanes[:, :width] = right[:, some]
            found = solve(product, preconditioner, lanes, lambda left: share * left)
            if not found.has_converged.all():
                raise FitError(
                    "The large factors are so weakly linked by the rows that their effects cannot be told "
                    "apart. Merge rare levels, or leave out one of them."
                )
            result[:, some] = found.x[:, :width]
        return result

    def absorbing(self, terms: Sequence[int]) -> np.ndarray:
        """Which coefficients belong to those large factors or to an intercept."""
        absorbed = np.zeros(self.design.columns, bool)
        for block in self.design.blocks:
            absorbed[block.span] = block.term in terms or block.term == INTERCEPT
        return absorbed

    def partialled(
        self, absorbed: np.ndarray, columns: np.ndarray, share: float, ridge: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """What is left of some columns after their regression on the ``absorbed`` ones.

        Returns the residuals' coefficients, (coefficients, columns), and their cross products. The error of
        those is the square of the coefficients' error.
        """
        left = -self.solve(absorbed, self.matrix[columns].toarray().T, share, ridge)
        left[columns, np.arange(len(columns))] += 1
        return left, left.T @ (self.matrix @ left)

    def least_eigenvalue(self, active: np.ndarray) -> float:
        """The least but 0 of the preconditioned matrix. It bounds the error behind a residual."""
        product, preconditioner = self._system(active)
        noise = np.random.default_rng(0).normal(size=len(active)) * active * (self.diagonal > 0)
        right = product(
            vector_of((noise / np.sqrt(np.abs(self.diagonal).clip(1e-300)))[:, None], len(active))
        )
        found = solve(product, preconditioner, right, lambda left: 1e-22 * left, _LANCZOS_STEPS)
        return max(found.least_eigenvalue(), LEAST_EIGENVALUE) if found.has_converged[0] else LEAST_EIGENVALUE
