"""The `Solver` of a design with large factors: the same fits and walks, without a packed Hessian."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from shapdist.families.penalty import Penalty
from shapdist.kernel import layout
from shapdist.kernel.design import RowTable
from shapdist.kernel.lanes import LANES
from shapdist.kernel.limits import rough_weights
from shapdist.kernel.schedule import Schedule, alone
from shapdist.kernel.solver import FULL_TOLERANCE, BatchFits, Solver
from shapdist.kernel.sparse.curvature import Objective
from shapdist.kernel.sparse.matrix import LEAST_EIGENVALUE, SparseProducts
from shapdist.kernel.sparse.newton import Basis, Minimum, Newton
from shapdist.kernel.sparse.ranks import Ranks
from shapdist.kernel.sparse.separation import Separation
from shapdist.kernel.sparse.walk import Start, Walk

# This share of the Gram matrix keeps the preconditioner regular where the full model has no curvature.
_GRAM_SHARE = 1e-6


class SparseSolver(Solver):
    """Its packed ``hessian`` holds the diagonal alone, and a loss that is not convex gets only one start.

    Attributes
    ----------
    information : the Hessian of the full model's loss, with any penalty's.
    """

    is_sparse = True

    def __init__(self, *arguments: Any, near: Solver | None = None, **options: Any) -> None:
        self._near = near._first_walker if isinstance(near, SparseSolver) else None
        super().__init__(*arguments, **options)

    @property
    def ranks(self) -> Ranks:
        return self._first_walker.ranks

    def under(self, penalty: Penalty) -> Self:
        solver = copy(self)
        solver._near = self._first_walker
        for name in ("_gram", "_walker"):
            vars(solver).pop(name, None)
        return Solver.under(solver, penalty)

    @cached_property
    def _cross_products(self) -> SparseProducts:
        if self._near:
            return self._near.ranks.gram
        return SparseProducts.gram(self.design, self.table, rough_weights(self.table.weights))

    @cached_property
    def _gram(self) -> SparseProducts:
        """The cross products with any penalty on their scale, so that they are about a Hessian's multiple."""
        if self.ridge is None:
            return self._cross_products
        return self._cross_products.with_added(self.ridge / self._row_curvature())

    def _newton(self, eigenvalue: float) -> Newton:
        reach, model = np.ones(self.design.columns), self.model
        for block in self.design.blocks:
            if block.values >= 0:
                reach[block.span] = np.abs(self.table.numbers(block)).max()
        sizes = self._null_loss, self.null_deviance, self._noise, len(self.table)
        kinds = model.is_linear, model.is_unitless, model.is_bounded
        return Newton(self.design, Basis.of(self._gram), eigenvalue, reach, self._floors, *sizes, *kinds)

    def _walk_to_null(self, parts: Sequence[RowTable], tolerance: float) -> BatchFits:
        objective = Objective(self.passes, self.table, np.zeros((LANES, self.players), bool))
        start, active = (
            np.repeat(each[:, None], LANES, axis=1)
            for each in (self.null_coefficients, self.roles.free * self._in_null > 0)
        )
        found = self._newton(1.0).fit(objective, start, active, start, tolerance)
        return self._batch_fits([found], np.full((1, LANES), self.model.null_rank))

    def _fit_full(self, parts: Sequence[RowTable], search: bool) -> None:
        near, self._near, newton = self._near, None, self._newton(LEAST_EIGENVALUE)
        ranks = near.ranks if near else Ranks(self._cross_products, self.table, self.roles)
        separation = near.separation if near else Separation(self.passes, self.table, self.roles)
        null = Start(self.null_beta[:, None], np.zeros((1, 1)), np.zeros(1, bool), [()] * LANES)
        root = near.root if near and not near.root.has_diverged[0] else null
        walker = Walk(
            self.passes, self.table, self.roles, ranks, separation, newton, self.null_beta, root, self.ridge
        )
        everyone = np.ones(self.players, bool)
        minima, rank, start = walker.run(alone(everyone), FULL_TOLERANCE)
        self.full = self._batch_fits(minima, rank)
        self.beta, self._outcome = self.full.betas[0, :, 0].copy(), int(self.full.outcome[0, 0])
        self.rank, self.fitted_columns = int(rank[0, 0]), ranks.unaliased()
        self.aliased = self.rank < int(np.count_nonzero(self.roles.free[~self.design.is_shrunk]))
        self.information = SparseProducts.of(self.design, self.table, self._row_curvatures())
        if self.ridge is not None:
            self.information = self.information.with_added(self.ridge)
        self.hessian = self.information.diagonal
        self._first_walker: Walk = replace(walker, root=start.of_first_lane())

    def _row_curvatures(self) -> dict[tuple[int, int], np.ndarray]:
        """By pair of linear predictors, at the full model. A row at its limit has none."""
        model, table = self.model, self.table
        etas = list(self.passes.predictors(table, self.beta))
        with np.errstate(all="ignore"):
            triangle = model.family.row_loss(model.link, table.response, etas, model.nuisance)[2]
            cells = [np.nan_to_num(table.weights * each, posinf=0.0, neginf=0.0) for each in triangle]
        least = 1e-20 * np.abs(cells[0]).mean()
        pairs = [(a, b) for a in range(model.predictor_count) for b in range(a + 1)]
        return {pair: each * (np.abs(each) > least) for pair, each in zip(pairs, cells, strict=True)}

    @cached_property
    def _walker(self) -> Walk:
        """For subsets, whose steps the full model's Hessian tells how exactly to solve."""
        walker, first = self._first_walker, self.design.intercepts[0]
        share = _GRAM_SHARE * self.hessian[first] / self._gram.diagonal[first]
        if (
            self._outcome == layout.FAILED
            or walker.root.has_diverged[0]
            or self.hessian.min() < 0
            or not share > 0
        ):
            return walker
        active = self.ranks.span(np.ones(len(self.design.terms), bool)).active
        # A direction in which the full model has no curvature may have a little in a subset.
        eigenvalue = min(each.least_eigenvalue(active) for each in (self.information, self._gram))
        basis = Basis.of(self.information, self._gram, share)
        return replace(walker, newton=replace(walker.newton, basis=basis, eigenvalue=eigenvalue))

    def walk(self, schedule: Schedule, tolerance: float) -> BatchFits:
        return self._batch_fits(*self._walker.run(schedule, tolerance)[:2])

    def _batch_fits(self, minima: list[Minimum], ranks: np.ndarray) -> BatchFits:
        losses = np.array([each.loss for each in minima])
        return BatchFits(
            np.maximum(2 * (losses - self.saturated_loss), 0.0),
            ranks.astype(self.design.rank_type),
            np.array([each.outcome for each in minima], np.int8),
            np.array([[each.sweeps] * LANES for each in minima]),
            np.array([each.beta for each in minima]),
        )
