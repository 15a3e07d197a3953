"""A Cox model whose subsets the compiled walk fits."""

from dataclasses import dataclass, replace

import numpy as np

from shapdist.cached import cached_property
from shapdist.families.model import Model
from shapdist.kernel.cox.passes import risk_table
from shapdist.kernel.cox.solver import CoxSolver
from shapdist.kernel.design import INTERCEPT
from shapdist.kernel.systems import newton_steps
from shapdist.model.compiled.batches import batches_of, by_subset
from shapdist.model.compiled.cox_rows import Cohort, CoxRows
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.compiled.rows import PackedProducts
from shapdist.model.fitter import Cost
from shapdist.model.interface import ColumnProducts, Rows, SubsetFits

# A row costs a Cox model this many times what it costs a GLM, as it is passed over twice.
_ROW_COST = 2


@dataclass(frozen=True)
class _Information(PackedProducts):
    """A Cox model's Hessian, whose columns are centred in each risk set already."""

    def centred_diagonal(self, means: np.ndarray) -> np.ndarray:
        return self.solver.design.diagonal_of(self.solver.hessian) / self.solver.scale


@dataclass(frozen=True)
class _CentredGram(PackedProducts):
    """A Gram matrix with the intercept eliminated beforehand, since the solver never fits it.

    Attributes
    ----------
    sums : the intercept's row of the matrix as it was.
    """

    intercept: int = 0
    sums: np.ndarray | None = None

    def quadratic_forms(
        self, members: np.ndarray, vectors: np.ndarray, is_null: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        assert self.sums is not None
        means = vectors[:, self.intercept] / self.sums[self.intercept]
        forms, ranks = super().quadratic_forms(members, vectors - means[:, None] * self.sums, is_null)
        return forms + means * vectors[:, self.intercept], ranks


class CompiledCox(CompiledGlm):
    """A `SubsetModel` of a partial likelihood. Its rank counts no intercept."""

    solver_type = CoxSolver
    _solver: CoxSolver

    @cached_property
    def rows(self) -> CoxRows:
        solver = self._solver
        return CoxRows.of(Cohort(solver.passes, solver.table), solver.rows)

    def rows_apart(self, rows: np.ndarray, model: Model) -> Rows:
        solver = self._solver
        table = replace(solver.rows.take(rows), weights=model.weights)
        return CoxRows.of(Cohort(solver.passes, risk_table(table, model)), table)

    @property
    def information(self) -> ColumnProducts:
        return _Information(self._solver)

    def gram(self) -> ColumnProducts:
        design, plain = self._solver.design, super().gram()
        assert isinstance(plain, PackedProducts)
        assert plain.gram is not None
        intercept = next(block.first for block in design.blocks if block.term == INTERCEPT)
        matrix = design.unpack(plain.gram)
        sums = matrix[intercept].copy()
        matrix -= np.outer(sums, sums / sums[intercept])
        return _CentredGram(self._solver, matrix[np.tri(len(matrix), dtype=bool)], intercept, sums)

    def newton_steps(self, rows: Rows, fits: SubsetFits) -> np.ndarray:
        assert isinstance(rows, CoxRows)
        steps = newton_steps(self._solver, rows.cohort.table, *batches_of(fits), fits.is_null)
        return by_subset(steps, len(fits.members))

    def _advice(self) -> str:
        return (
            "Its predictors may put nearly all events in order, as happens with few events for many "
            "coefficients, or with a predictor that is only known afterwards. Leave one of them out."
        )

    @cached_property
    def cost(self) -> Cost:
        plain, rows = super().cost, len(self._solver.table)
        row_seconds = _ROW_COST * plain.row_seconds
        return replace(
            plain,
            seconds=plain.seconds + 3 * rows * row_seconds,
            ordering_seconds=_ROW_COST * plain.ordering_seconds,
            row_seconds=row_seconds,
            refit_row_seconds=_ROW_COST * plain.refit_row_seconds,
            # A vector of risks for each row, and up to three for each risk set.
            working_bytes=plain.working_bytes + 4 * 64 * rows,
        )
