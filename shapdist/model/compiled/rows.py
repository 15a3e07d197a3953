"""Passes over rows in memory, and the packed matrices of their cross products."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from shapdist.kernel.design import INTERCEPT, CoefficientBlock, RowTable
from shapdist.kernel.passes import Passes
from shapdist.kernel.solver import Solver
from shapdist.kernel.sums import level_sums, sparse_level_sums
from shapdist.kernel.systems import quadratic_forms
from shapdist.model.compiled.batches import batches_of, by_subset, in_order_of, schedule_of
from shapdist.model.interface import BucketSums, SubsetFits, Vectors
from shapdist.model.subsets import Listed


@dataclass(frozen=True)
class CompiledRows:
    """The `Rows` of a compiled model."""

    passes: Passes
    table: RowTable

    @property
    def weights(self) -> np.ndarray:
        return self.table.weights

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, table=self.table.take(rows))

    def with_weights(self, weights: np.ndarray) -> Self:
        return replace(self, table=replace(self.table, weights=weights))

    def linear_predictors(self, coefficients: np.ndarray) -> np.ndarray:
        return self.passes.predictors(self.table, coefficients)

    def derivatives(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.passes.derivatives(self.table, coefficients)

    def losses(self, fits: SubsetFits) -> np.ndarray:
        return by_subset(self.passes.losses(self.table, *batches_of(fits)), len(fits.members))

    def bucket_sums(
        self, fits: SubsetFits, buckets: np.ndarray, count: int, with_scores: bool = False
    ) -> BucketSums:
        sums = self.passes.bucket_sums(self.table, buckets, count, *batches_of(fits), with_scores)
        return BucketSums(*(by_subset(values, len(fits.members)) for values in sums))

    def column_sums(self, values: np.ndarray, buckets: np.ndarray, count: int) -> Vectors:
        if self.passes.design.large:
            blocks = [block for block in self.passes.design.blocks if block.predictor < len(values)]
            return self._stacked(
                {b: sparse_level_sums(self.table, b, values[b.predictor], buckets, count) for b in blocks},
                count,
            )
        sums = np.zeros((self.passes.design.columns, count))
        for block in self.passes.design.blocks:
            if block.predictor < len(values):
                sums[block.span] += level_sums(self.table, block, values[block.predictor], buckets, count)
        return sums

    def score_sums(self, coefficients: np.ndarray, buckets: np.ndarray, count: int) -> Vectors:
        return self.column_sums(self.derivatives(coefficients)[0], buckets, count)

    def _stacked(self, sums: dict[CoefficientBlock, sparse.csr_array], count: int) -> sparse.csr_array:
        """Some blocks' sums, each in the rows of its coefficients."""
        cells = {block: own.tocoo() for block, own in sums.items()}
        rows = np.concatenate([own.row + block.first for block, own in cells.items()])
        columns, values = (
            np.concatenate([getattr(own, key) for own in cells.values()]) for key in ("col", "data")
        )
        return sparse.csr_array((values, (rows, columns)), (self.passes.design.columns, count))

    def _term_blocks(self) -> list[CoefficientBlock]:
        return [block for block in self.passes.design.blocks if block.term >= 0 and block.predictor == 0]

    def column_means(self) -> np.ndarray:
        means, total = np.zeros(self.passes.design.columns), self.weights.sum()
        for block in self._term_blocks():
            if block.values >= 0:
                means[block.span] = level_sums(self.table, block, self.weights).sum() / total
        return means

    def centred_squares(
        self,
        values: np.ndarray,
        means: np.ndarray,
        buckets: np.ndarray | None = None,
        count: int = 1,
        squared: bool = False,
    ) -> Vectors:
        def of_block(block: CoefficientBlock) -> np.ndarray:
            return level_sums(
                self.table, block, values, buckets, count, 2, float(means[block.first]), squared
            )

        if (large := self.passes.design.large) and buckets is not None:
            terms = values * values if squared else values
            by_block = {
                block: sparse_level_sums(self.table, block, terms, buckets, count)
                if block in large
                else sparse.csr_array(of_block(block))
                for block in self._term_blocks()
            }
            return self._stacked(by_block, count)
        sums = np.zeros((self.passes.design.columns, count))
        for block in self._term_blocks():
            sums[block.span] = of_block(block)
        return sums


@dataclass(frozen=True)
class PackedProducts:
    """The `ColumnProducts` of a compiled model: a packed Gram matrix, or without one the full Hessian."""

    solver: Solver
    gram: np.ndarray | None = None

    def quadratic_forms(
        self, members: np.ndarray, vectors: np.ndarray, is_null: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        subsets = Listed(members)
        forms, ranks = quadratic_forms(self.solver, schedule_of(subsets).members, vectors, self.gram, is_null)
        return in_order_of(subsets, forms), in_order_of(subsets, ranks)

    def centred_diagonal(self, means: np.ndarray) -> np.ndarray:
        design, packed = self.solver.design, self.solver.hessian if self.gram is None else self.gram
        intercept = next(block.first for block in design.blocks if block.term == INTERCEPT)
        unit = max(design.diagonal_of(packed)[intercept], 1e-300)
        diagonal = design.diagonal_of(packed) / unit
        for block in design.blocks:
            if block.term >= 0 and block.codes < 0:
                mean, cross = means[block.first], packed[design.row_start[block.first] + intercept] / unit
                diagonal[block.first] = diagonal[block.first] - 2 * mean * cross + mean * mean
        return diagonal
