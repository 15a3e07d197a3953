"""A generalised linear model whose subsets the compiled walk fits."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from shapdist.cached import cached_property
from shapdist.chunks import chunks
from shapdist.config.model_spec import ModelSpec
from shapdist.data.sample import Term
from shapdist.errors import FitError
from shapdist.families.catalog import family_of
from shapdist.families.model import Model
from shapdist.families.penalty import Penalty
from shapdist.kernel.design import INTERCEPT, THRESHOLDS, calls_for_sparse
from shapdist.kernel.lanes import LANES
from shapdist.kernel.layout import FACTOR
from shapdist.kernel.solver import Solver
from shapdist.kernel.sparse.matrix import SparseProducts
from shapdist.kernel.sparse.solver import SparseSolver
from shapdist.kernel.sums import cross_products
from shapdist.kernel.systems import newton_steps
from shapdist.model.coefficients import Coefficients, Effect
from shapdist.model.compiled.batches import batches_of, by_subset, in_order_of, schedule_of
from shapdist.model.compiled.cost import cheapest_order, cost_of
from shapdist.model.compiled.penalised import shrinkage_of
from shapdist.model.compiled.rows import CompiledRows, PackedProducts
from shapdist.model.compiled.sparse import SparseColumnProducts, sparse_newton_steps
from shapdist.model.compiled.tables import ModelRows, Table
from shapdist.model.compiled.unseen import UnseenLevels, level_weights
from shapdist.model.fitter import Columns, Cost, mask_column
from shapdist.model.interface import (
    COEFFICIENT_TOLERANCE,
    DEVIANCE_TOLERANCE,
    ColumnProducts,
    Convergence,
    Parameters,
    Rows,
    SubsetFits,
)
from shapdist.model.shrinkage import Shrinkage
from shapdist.model.statuses import Statuses
from shapdist.model.subsets import Listed, Subsets
from shapdist.partitions.pieces import Pieces, Whole
from shapdist.partitions.workers import Threads

_WORTH_THREADS = 2**17


class CompiledGlm:
    """A `SubsetModel`, and the `Scorer` of its subsets on the rows that it fits.

    Attributes
    ----------
    names : the players' names, for messages.
    centre : what was taken off a linear model's response, and so off its intercept.
    """

    solver_type = Solver

    def __init__(self, solver: Solver, names: Sequence[str], spec: ModelSpec) -> None:
        self._solver, self.names, self.spec = solver, names, spec
        self.model, self.players, self.centre = solver.model, solver.players, solver.shift
        self.terms: Sequence[Term] = solver.design.terms
        self.coefficients, self.rank = solver.beta, solver.rank
        self.deviance, self.null_deviance = float(solver.full.deviance[0, 0]), solver.null_deviance
        self.status, self.has_deviance = Convergence(solver.full.outcome[0, 0]), solver.has_deviance
        self.observed = spec.saturated == "observed" and solver.model.family.is_truncated

    @classmethod
    def of(
        cls,
        terms: Sequence[Term],
        model: Model,
        names: Sequence[str],
        spec: ModelSpec,
        *,
        rows: np.ndarray | None = None,
        near: "CompiledGlm | None" = None,
        all_cores: bool = False,
        search: bool = True,
    ) -> Self:
        """Fit the null and the full model, on all rows or on those ``rows``.

        ``near`` is the same model under another nuisance parameter, whose fit is the start. ``all_cores`` is
        for a fit that nothing runs beside. Without ``search``, a loss that is not convex gets only one start.
        """
        start = near._solver if near else None
        design = start.design if start else None
        kind = SparseSolver if calls_for_sparse(terms, model) else cls.solver_type
        solver = kind(terms, model, len(names), rows, design, near=start, all_cores=all_cores, search=search)
        return cls(solver, names, spec)

    def refit(self, terms: Sequence[Term], model: Model, players: int, all_cores: bool = False) -> Self:
        return self.of(terms, model, self.names[:players], self.spec, all_cores=all_cores)

    def reweighted(self, weights: np.ndarray) -> Self | None:
        """The model fitted with other weights, which may be 0; None if that leaves nothing to explain."""
        model, rows = replace(self.model, weights=weights), np.flatnonzero(weights > 0)
        if not model.can_fit(rows):
            return None
        solver = type(self._solver)(self.terms, model, self.players, rows, self._solver.design)
        return type(self)(solver, self.names, self.spec) if solver.has_deviance else None

    def refined(self) -> Self:
        """The model fitted further: a deviance that is right to 1e-8 has coefficients right to only 1e-4."""
        fits = self._solver.walk(schedule_of(Listed(self.full.members)), COEFFICIENT_TOLERANCE)
        if fits.outcome[0, 0] == Convergence.FAILED:
            return self
        solver = copy(self._solver)
        solver.beta, solver.full = fits.betas[0, :, 0].copy(), fits
        return type(self)(solver, self.names, self.spec)

    def with_coefficients(self, coefficients: np.ndarray) -> Self:
        """The model that predicts with other coefficients. Its deviance and information stay as they are."""
        solver = copy(self._solver)
        solver.beta = coefficients
        return type(self)(solver, self.names, self.spec)

    def under(self, penalty: Penalty) -> Self:
        return type(self)(self._solver.under(penalty), self.names, self.spec)

    @property
    def tables(self) -> Pieces[Table]:
        """All the rows that it fits."""
        return Whole(Table(self._solver, self._solver.passes.mean))

    def shrinkage(self) -> Shrinkage:
        return shrinkage_of(self._solver)

    @cached_property
    def _degrees_by_set(self) -> np.ndarray:
        """The effective degrees of freedom of each player set's credibility terms."""
        design, degrees = self._solver.design, self.shrinkage().system().degrees()
        return np.bincount(design.player_set_of, degrees, len(design.player_sets))

    def shrunk_degrees(self, members: np.ndarray) -> np.ndarray:
        design = self._solver.design
        return design.active_sets(members) @ self._degrees_by_set if design.shrunk else np.zeros(len(members))

    @property
    def effective_rank(self) -> float:
        return self.rank + float(self._degrees_by_set.sum()) if self._solver.design.shrunk else self.rank

    @property
    def mover(self) -> Callable[[ModelRows], "CompiledGlm"]:
        """What gives this fit on other rows. It holds no rows, and so can be sent to the workers."""
        none = np.arange(0)
        empty = ModelRows([term.take(none) for term in self.terms], self.model.take(none))
        return partial(_moved, self._solver.on(empty.laid_out(self._solver.basis)), self.names, self.spec)

    @property
    def solver(self) -> Solver:
        """For the rest of this backend, which makes passes of its own over the same design."""
        return self._solver

    @property
    def rows(self) -> Rows:
        return CompiledRows(self._solver.passes, self._solver.rows)

    def rows_apart(self, rows: np.ndarray, model: Model) -> Rows:
        """Some rows as data of their own, such as test rows. ``model`` is of them, and has their weights."""
        return self.rows.take(rows).with_weights(model.weights)

    @cached_property
    def parameters(self) -> Parameters:
        design, free = self._solver.design, self._solver.roles.free
        term, linear_predictor = np.full(design.columns, -1), np.zeros(design.columns, np.intp)
        is_level = np.zeros(design.columns, bool)
        for block in design.blocks:
            if block.term >= 0:
                term[block.span], linear_predictor[block.span] = block.term, block.predictor
                is_level[block.span] = block.kind == FACTOR
        return Parameters(
            term,
            design.player_sets,
            design.player_set_of,
            linear_predictor,
            is_level,
            is_estimated=free > 0,
            is_infinite=free < 0,
            is_aliased=(free > 0) & ~self._solver.fitted_columns,
            is_shrunk=design.is_shrunk,
        )

    @property
    def null(self) -> SubsetFits:
        return SubsetFits(
            members=np.zeros((1, self.players), bool),
            coefficients=self._solver.null_coefficients[None],
            deviance=np.array([self.null_deviance]),
            rank=np.array([self.model.null_rank]),
            status=np.array([Convergence.CONVERGED]),
            is_null=True,
        )

    @property
    def full(self) -> SubsetFits:
        return SubsetFits(
            members=np.ones((1, self.players), bool),
            coefficients=self.coefficients[None],
            deviance=np.array([self.deviance]),
            rank=np.array([self.rank]),
            status=np.array([self.status]),
        )

    def by_term(self) -> Coefficients:
        """The full model's coefficients, with the intercept on the scale of the response as it was given."""
        design = self._solver.design
        finite = np.where(self._solver.roles.fixed_values == 0, self.coefficients, 0.0)
        intercepts = np.array([finite[block.first] for block in design.blocks if block.term == INTERCEPT])
        cuts = [finite[block.span][1:] for block in design.blocks if block.term == THRESHOLDS]
        values: dict[tuple[int, int], list[np.ndarray]] = {}
        for block in design.blocks:
            if block.term >= 0:
                values.setdefault((block.term, block.column), []).append(finite[block.span])
        effects = tuple(
            Effect(*key, np.array(own), *design.standardisations.get(key, (0.0, 1.0)))
            for key, own in values.items()
        )
        return Coefficients(intercepts + self.centre, cuts[0] if cuts else np.empty(0), effects)

    @property
    def information(self) -> ColumnProducts:
        solver = self._solver
        if isinstance(solver, SparseSolver):
            return SparseColumnProducts(solver, solver.information)
        return PackedProducts(solver)

    @property
    def is_sparse(self) -> bool:
        """Whether it has large factors, and so no dense matrices."""
        return self._solver.is_sparse

    def gram(self) -> ColumnProducts:
        solver = self._solver
        weights = solver.table.weights / solver.rows.weights.mean()
        if isinstance(solver, SparseSolver):
            return SparseColumnProducts(solver, SparseProducts.gram(solver.design, solver.table, weights))
        _, packed = cross_products(
            solver.design, solver.table, weights, weights, matrix=True, all_cores=False
        )
        return PackedProducts(solver, packed)

    def working_gram(self) -> tuple[np.ndarray, list[tuple[int, ...]]]:
        """The Gram matrix of the working response and the estimated columns, under the full model's working
        weights; and the players that each of those columns needs.
        """
        design, kept = self._solver.design, np.flatnonzero(self.parameters.is_estimated)
        hessian, beta = design.unpack(self._solver.hessian)[np.ix_(kept, kept)], self.coefficients[kept]
        matrix = np.empty((len(kept) + 1, len(kept) + 1))
        matrix[1:, 1:] = hessian
        matrix[0, 1:] = matrix[1:, 0] = hessian @ beta
        matrix[0, 0] = self.deviance + matrix[0, 1:] @ beta
        return matrix, [design.player_sets[player_set] for player_set in design.player_set_of[kept]]

    def unseen_levels(self) -> UnseenLevels:
        solver = self._solver
        return UnseenLevels(
            solver, self.names, level_weights(solver.design, solver.table, self.model.family.has_order)
        )

    def count_with_levels(self, marked: np.ndarray, rows: np.ndarray) -> int:
        """How many of those rows have a level whose coefficient is ``marked``."""
        has_one = np.zeros(len(rows), bool)
        for block in self._solver.design.blocks:
            if block.codes >= 0 and block.term >= 0:
                has_one |= marked[block.span][self._solver.rows.columns[block.codes][rows]]
        return int(has_one.sum())

    def fit(self, subsets: Subsets, tolerance: float = DEVIANCE_TOLERANCE) -> SubsetFits:
        fits = self._solver.walk(schedule_of(subsets), tolerance)
        return SubsetFits(
            subsets.members,
            coefficients=in_order_of(subsets, fits.betas.swapaxes(1, 2)),
            deviance=in_order_of(subsets, fits.deviance),
            rank=in_order_of(subsets, fits.rank),
            status=in_order_of(subsets, fits.outcome),
        )

    def fit_on_all_cores(self, members: np.ndarray, tolerance: float) -> SubsetFits:
        """Some subsets' fits, for a caller that nothing runs beside. A long table's batches get threads."""
        # The search for other minima starts subsets from each other's fits.
        if len(self._solver.table) < _WORTH_THREADS or not self.model.is_convex or len(members) <= LANES:
            return self.fit(Listed(members), tolerance)
        # A batch passes over the columns of all its lanes, for as long as its slowest lane needs.
        is_small = 2 * members.sum(axis=1) < self.players
        groups = np.flatnonzero(is_small), np.flatnonzero(~is_small)
        batches = [group[some] for group in groups for some in chunks(len(group), LANES)]
        fits = Threads().map(lambda batch: self.fit(Listed(members[batch]), tolerance), batches)
        arrays = zip(
            *((each.coefficients, each.deviance, each.rank, each.status) for each in fits), strict=True
        )
        back = np.argsort(np.concatenate(batches))
        coefficients, deviance, rank, status = (np.concatenate(each)[back] for each in arrays)
        return SubsetFits(members, coefficients, deviance, rank, status)

    def newton_steps(self, rows: Rows, fits: SubsetFits) -> np.ndarray:
        assert isinstance(rows, CompiledRows)
        if isinstance(self._solver, SparseSolver):
            return sparse_newton_steps(self._solver, rows.table, fits)
        steps = newton_steps(self._solver, rows.table, *batches_of(fits), fits.is_null)
        return by_subset(steps, len(fits.members))

    def check_converged(self, fits: SubsetFits) -> None:
        """Raise a `FitError` that names the players of the first fit that failed, if any did."""
        failed = fits.members[fits.status == Convergence.FAILED]
        if not len(failed):
            return
        spec, held = self.spec, [name for name, is_in in zip(self.names, failed[0], strict=True) if is_in]
        raise FitError(
            f"The {spec.family} model of {spec.response} with {', '.join(held) or 'no player'} could not be "
            f"fitted. {self._advice()}"
        )

    def _advice(self) -> str:
        if self.spec.link != family_of(self.spec.family).default_link:
            return "Leave out link, so that the family's own is used: it keeps every mean within its range."
        return "Look for extreme values in those columns, the offset and the weights."

    @cached_property
    def order(self) -> list[int]:
        return cheapest_order(self._solver)

    @cached_property
    def cost(self) -> Cost:
        return cost_of(self._solver)

    @cached_property
    def statuses(self) -> Statuses:
        return Statuses(self.parameters, self.players, self.rank)

    @cached_property
    def _observed_shift(self) -> float:
        """The observed counts fit less well than the saturated model, which lowers all deviances alike."""
        if not self.observed:
            return 0.0
        observed_loss = float(self.model.weights @ self.model.saturated_losses(observed=True))
        return 2 * (self._solver.saturated_loss - observed_loss)

    @property
    def null_score(self) -> float:
        return self.null_deviance + self._observed_shift

    def score(self, subsets: Subsets, tolerance: float = DEVIANCE_TOLERANCE) -> tuple[SubsetFits, np.ndarray]:
        fits = self.fit(subsets, tolerance)
        self.check_converged(fits)
        return fits, fits.deviance + self._observed_shift

    def evaluate(self, subsets: Subsets) -> Columns:
        return self.columns_of(subsets, *self.score(subsets))

    def columns_of(self, subsets: Subsets, fits: SubsetFits, deviances: np.ndarray) -> Columns:
        """What is stored of those fits, under any score."""
        columns = {"deviance": deviances, "rank": fits.rank, "status": self.statuses.of(fits)}
        return mask_column(subsets) | columns


def _moved(solver: Solver, names: Sequence[str], spec: ModelSpec, rows: ModelRows) -> CompiledGlm:
    return CompiledGlm(solver.on(rows.laid_out(solver.basis)), names, spec)
