"""Where a Cox model's fits are set up otherwise than a GLM's. The walk and Newton's method are the same."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from shapdist.families.model import Model
from shapdist.kernel import layout
from shapdist.kernel.cox.passes import CoxPasses, RiskTable, risk_table
from shapdist.kernel.design import RowTable
from shapdist.kernel.limits import RoleSums, assign_roles
from shapdist.kernel.schedule import in_batches
from shapdist.kernel.solver import Solver
from shapdist.kernel.sums import cross_products
from shapdist.kernel.workspace import Workspace

# A column, or a combination of columns, that keeps less than this share of its variation within the risk sets
# has only rounding error there.
_NO_VARIATION = 1e-11


class CoxSolver(Solver):
    """A `Solver` whose intercept stays at 0, since the baseline hazard absorbs it."""

    least_deviance = -np.inf

    @cached_property
    def table(self) -> RiskTable:
        return risk_table(self.rows, self.fitted_model, self._fitted_rows)

    def _set_up(self, sums: RoleSums, all_cores: bool) -> list[RowTable]:
        self.passes = CoxPasses(self.design, self.model, 0.0)
        self.events = float(self.table.response.sum())
        roles = assign_roles(self.design, self.model, sums)
        free = np.where(self._in_null > 0, 0.0, roles.free)
        self.roles = replace(roles, free=free, gram=self._variation_within_sets())
        return [self.table]

    def _variation_within_sets(self) -> np.ndarray:
        """The Hessian where all hazards are equal, which stands for a GLM's cross products.

        It is singular in just the directions that no risk set varies in, such as a column that is constant
        within the strata. Its rounding error in those is removed, so that they are found to be aliased.
        """
        design, table = self.design, self.table
        everybody = in_batches(np.ones((1, self.players), bool))
        sums = self.passes.workspace(table, everybody).sums_at(0.0, layout.HESSIAN)
        gradient, matrix = sums[1 : 1 + design.columns], design.unpack(sums[1 + design.columns :])
        # The outer products are taken from sums of squares of about this size.
        of_events = cross_products(
            design, table, table.response, table.response, matrix=True, all_cores=False
        )
        squares = design.diagonal_of(of_events[1]) + np.abs(gradient)
        varies = matrix.diagonal() > _NO_VARIATION * squares
        lengths = np.sqrt(np.where(varies, matrix.diagonal(), 1.0))
        matrix *= np.outer(varies / lengths, varies / lengths)
        values, vectors = np.linalg.eigh(matrix)
        matrix -= (vectors * (values * (values < _NO_VARIATION))) @ vectors.T
        matrix *= np.outer(varies * lengths, varies * lengths)
        return matrix[np.tri(design.columns, dtype=bool)] * (len(table) / self.events)

    def _null_start(self, model: Model) -> np.ndarray:
        return np.zeros(self.design.columns)

    def _null_curvature(self) -> float:
        return self.events / len(self.table)

    @property
    def scale(self) -> float:
        # The null deviance is about 2 d log n, and tells little of what there is to explain.
        return self.events

    @property
    def has_deviance(self) -> bool:
        """Whether some event could have befallen another row."""
        sets = self.table.sets
        assert sets
        return len(sets.rows) > int(np.count_nonzero(sets.opens))

    def _allow_merging(self, space: Workspace, slots: int) -> None:
        """Rows with the same predictors still differ in when they are at risk."""
