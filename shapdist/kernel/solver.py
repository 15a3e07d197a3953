"""The driver of Newton's method: the null and the full model's fits, and the walk from those to any other."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.families.penalty import Penalty
from shapdist.kernel import layout
from shapdist.kernel.design import INTERCEPT, THRESHOLDS, Design, RowTable
from shapdist.kernel.hessian_rows import hessian_rows
from shapdist.kernel.laid_out import LaidOut
from shapdist.kernel.lanes import LANES
from shapdist.kernel.leeway import leeway_of
from shapdist.kernel.limits import Roles, RoleSums, assign_roles, role_sums
from shapdist.kernel.passes import Passes
from shapdist.kernel.rounding import ROUGH_TOLERANCE, Probes, Rounding, is_worth_measuring, measure_rounding
from shapdist.kernel.schedule import Schedule, alone, apart, in_batches
from shapdist.kernel.sharing import cut, walk_shared, walk_swept
from shapdist.kernel.starts import Minima, Search
from shapdist.kernel.workspace import Workspace, addresses_of

# Decrements, over the null deviance, at which a fit stops. The null model's coefficients err by the root.
_NULL_TOLERANCE, _SEARCH_TOLERANCE = 1e-17, 5e-9
# The full model goes on until a coefficient that is running off shows.
FULL_TOLERANCE = 1e-13
# With so few rows a coefficient, one row can change the Hessian, and a sweep costs little anyway.
_FEW_ROWS = 12
# A subtree of fewer batches has no time to learn how good its Hessians are.
_MANY_BATCHES = 4
# The range of a penalty's curvature over a level's own. Beyond it no value changes, but digits are lost.
_LEAST_RIDGE, _MOST_RIDGE = 1e-11, 1e10
# A `Sweep` of any batch, whose members, (1, lanes, players), come first.
BatchSweep = Callable[[np.ndarray, np.ndarray, int, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class BatchFits:
    """Fitted batches: each array is (batches, lanes), and ``betas`` (batches, coefficients, lanes)."""

    deviance: np.ndarray
    rank: np.ndarray
    outcome: np.ndarray
    sweeps: np.ndarray
    betas: np.ndarray


def _by_subset(schedule: Schedule, fits: BatchFits) -> Minima:
    count = fits.deviance.size
    members, betas = schedule.members.reshape(count, -1), fits.betas.swapaxes(1, 2).reshape(count, -1)
    return Minima(members, fits.deviance.reshape(count), fits.outcome.reshape(count), betas)


class Solver(LaidOut):
    """The full and the null model, fitted, and all that further subsets start from.

    Attributes
    ----------
    beta, hessian, full : the full model's coefficients, packed Hessian of the loss, and fit.
    ridge : by coefficient, the curvature of the penalty on credibility terms; None without any. Every loss
        that it minimises, and its Hessian, include that penalty. Ranks leave those terms out.
    """

    least_deviance = 0.0
    ridge: np.ndarray | None = None
    roles: Roles
    passes: Passes
    null_deviance: float
    beta: np.ndarray
    hessian: np.ndarray
    _outcome: int

    def __init__(
        self,
        terms: Sequence[Term],
        model: Model,
        players: int,
        rows: np.ndarray | None = None,
        design: Design | None = None,
        near: "Solver | None" = None,
        all_cores: bool = False,
        search: bool = True,
        sums: RoleSums | None = None,
    ) -> None:
        """Fit on all rows, or on ``rows``. A ``design`` of the same terms and offset saves building one.

        ``near`` is a solver of the same rows and design under another nuisance parameter, to start from.
        ``all_cores`` is for a fit that nothing runs beside. Without ``search``, a loss that is not convex
        gets only one start. Where the rows are a sample, ``sums`` are those of all rows.
        """
        super().__init__(terms, model, rows, design)
        self.players, fitted = players, self.fitted_model
        self._sweep: BatchSweep | None = None
        self._search: Search | None = None
        parts = self._set_up(sums or role_sums(self.design, self.table, fitted, all_cores), all_cores)
        self._all_cores, cross_products = len(parts) > 1, self.roles.gram
        self._spreads = np.sqrt(self.roles.squares / self.roles.rows)
        self._careful = len(fitted.response) < _FEW_ROWS * self.design.columns
        self.saturated_loss = float(fitted.weights @ fitted.saturated_losses())
        self.aliased, self._floors = True, self._spreads

        self.null_beta = self._null_start(fitted)
        if self.design.shrunk:
            self.ridge = self._ridge_of(model.penalty)
            # No penalised column is aliased, and none takes another out of the rank.
            regular = self.design.with_added(cross_products, self.roles.squares * self.design.is_shrunk)
            self.roles = replace(self.roles, gram=regular)
        nobody = in_batches(np.zeros((1, players), bool))
        at_start = self.passes.losses(self.table, nobody, self.null_coefficients[None, :, None])
        self._fit_null(at_start[0, 0], parts, is_exact=fitted.offset is None)
        if near and near._outcome == layout.CONVERGED and np.array_equal(near.roles.free, self.roles.free):
            self.beta, self._outcome = near.beta, near._outcome
            self.hessian = self._with_ridge(near.hessian, near.ridge)
        elif not model.classes and (curvature := self._null_curvature()) > 0:
            # The null model weighs all rows alike, so the cross products stand for its Hessian.
            self.beta, self._outcome = self.null_beta, layout.CONVERGED
            self.hessian = self._with_ridge(curvature * cross_products)
        self._fit_full(parts, search)

    def _ridge_of(self, penalty: Penalty | None) -> np.ndarray:
        """Until the penalty is known, it is one that about halves the effect of a level of mean size."""
        ridge = np.zeros(self.design.columns)
        for block in self.design.shrunk:
            squares = self.roles.squares[block.span]
            size = self._row_curvature() * squares[squares > 0].mean()
            own = penalty.ridges[self.design.terms[block.term].name] if penalty else size
            ridge[block.span] = np.clip(own, _LEAST_RIDGE * size, _MOST_RIDGE * size)
        return ridge

    def _row_curvature(self) -> float:
        """Roughly what a row of the table adds to the Hessian."""
        if not self.model.classes and (curvature := self._null_curvature()) > 0:
            return curvature
        return float(self.table.weights.mean()) / 4

    def _with_ridge(self, hessian: np.ndarray, held: np.ndarray | None = None) -> np.ndarray:
        """A packed Hessian with this penalty's curvature, in place of any that it has ``held``."""
        if self.ridge is None:
            return hessian
        return self.design.with_added(hessian, self.ridge if held is None else self.ridge - held)

    def under(self, penalty: Penalty) -> Self:
        """The solver under another penalty. Its full model is fitted from this one's, and no other start."""
        solver = self._without_caches(self._sweep)
        solver.model, solver.ridge = replace(self.model, penalty=penalty), self._ridge_of(penalty)
        solver.hessian = solver._with_ridge(self.hessian, self.ridge)
        # Under a stronger penalty the effects as they are could fit worse than none.
        before, after = (self.design.diagonal_of(each.hessian) for each in (self, solver))
        solver.beta = self.beta * np.divide(before, after, out=np.ones(len(after)), where=after > abs(before))
        parts = cut(self.design, self.table) if self._all_cores else [self.table]
        solver._fit_full(() if self._sweep else parts, search=False)
        return solver

    def shrunk_counts(self, members: np.ndarray) -> np.ndarray:
        """How many penalised coefficients each subset fits, from its players: (..., players) to (...)."""
        design = self.design
        fitted = design.is_shrunk & (self.roles.free > 0)
        return design.active_sets(members) @ np.bincount(
            design.player_set_of, fitted, len(design.player_sets)
        )

    def _fit_null(self, at_start: float, parts: Sequence[RowTable], is_exact: bool) -> None:
        """Fit the null model from ``null_beta``, where the loss is ``at_start``, unless that is exact."""
        self.beta, self.hessian, self._outcome = self.null_beta, self.roles.gram, layout.FAILED
        self._set_null(at_start)
        # A fit's accuracy is a share of the deviance that it starts from, so a far start needs another go.
        start = 0.0 if is_exact else np.inf
        while 0 < 10 * self.null_deviance < start:
            start = self.null_deviance
            null = self._walk_to_null(parts, _NULL_TOLERANCE)
            self.null_beta = null.betas[0, :, 0] * (self.roles.free > 0)
            failed = null.outcome[0, 0] == layout.FAILED
            self._set_null(np.nan if failed else null.deviance[0, 0] / 2 + self.saturated_loss)

    def _walk_to_null(self, parts: Sequence[RowTable], tolerance: float) -> BatchFits:
        return self._walk(alone(np.zeros(self.players, bool)), tolerance, parts, only_null=True)[0]

    def _fit_full(self, parts: Sequence[RowTable], search: bool) -> None:
        """Fit the full model from ``beta`` and ``hessian``."""
        everybody = alone(np.ones(self.players, bool))
        self.full, space = self._walk(everybody, FULL_TOLERANCE, parts)
        if search and not self.model.is_convex and self.players and self.null_deviance > 0:
            self._search = Search(self, _SEARCH_TOLERANCE)
            lowest = self._lowest(everybody, self.full, FULL_TOLERANCE)
            if not np.array_equal(lowest.betas, self.full.betas, equal_nan=True):
                self.full, space = self._walk(everybody, FULL_TOLERANCE, parts, starts=lowest.betas)
        self.beta, self._outcome = self.full.betas[0, :, 0].copy(), int(self.full.outcome[0, 0])
        self.hessian = space.vectors("hessians", 2)[1, :, 0].copy()
        self.rank = int(self.full.rank[0, 0])
        self.aliased = self.rank < int(np.count_nonzero(self.roles.free[~self.design.is_shrunk]))
        active = space.vectors("active")[0, :, 0] > 0
        self.fitted_columns = self.design.members_first(active, self.roles.free)

    def swept_by(self, sweep: BatchSweep | None) -> Self:
        """The solver whose walks, of one batch each, leave their sweeps to that function."""
        solver = copy(self)
        solver._sweep, solver._search = sweep, None
        return solver

    def _without_caches(self, sweep: BatchSweep | None) -> Self:
        solver = self.swept_by(sweep)
        for name in ("rounding", "_hessian_rows"):
            vars(solver).pop(name, None)
        return solver

    def of_all_rows(self, sweep: BatchSweep, saturated_loss: float, at_null: float) -> Self:
        """The solver of the rows that ``sweep`` passes over, of which this one's are a weighted sample.

        The two numbers are their least loss, and their loss at this solver's null coefficients.
        """
        solver = self.swept_by(sweep)
        solver.saturated_loss = saturated_loss
        solver._careful = self._careful and self.roles.rows < _FEW_ROWS * self.design.columns
        solver._fit_null(at_null, (), is_exact=False)
        if self._outcome == layout.CONVERGED:
            solver.beta, solver.hessian, solver._outcome = self.beta, self.hessian, self._outcome
        solver._fit_full((), search=False)
        return solver

    def on(self, other: LaidOut) -> Self:
        """The same fit, with other rows in the place of its own. They must have its basis."""
        solver = self._without_caches(None)
        vars(solver).pop("table", None)
        vars(solver).update(vars(other))
        solver.passes = replace(self.passes, design=other.design, model=other.model)
        return solver

    def _set_up(self, sums: RoleSums, all_cores: bool) -> list[RowTable]:
        """Set ``roles`` and ``passes``, and return the table's parts for the cores to share."""
        self.roles = assign_roles(self.design, self.model, sums)
        mean = float(self.table.weights @ self.table.response / self.table.weights.sum())
        self.passes = Passes(self.design, self.model, mean)
        return cut(self.design, self.table) if all_cores else [self.table]

    def _allow_merging(self, space: Workspace, slots: int) -> None:
        space.allow_merging(self.model.classes > 0, tables=min(slots - 1, 4))

    @property
    def scale(self) -> float:
        """The deviance that a fit's accuracy is a share of."""
        return self.null_deviance

    def _null_curvature(self) -> float:
        """The null model's mean curvature in a row of the table."""
        model = self.model
        eta = self.null_beta.sum() + (0.0 if model.offset is None else model.offset.mean())
        with np.errstate(all="ignore"):
            curvature = model.family.row_loss(model.link, self.passes.mean, [eta], model.nuisance)[2][0]
        return float(curvature * self.table.weights.mean())

    def _set_null(self, loss: float) -> None:
        self._null_loss, self.null_deviance = float(loss), float(2 * (loss - self.saturated_loss))
        # Without a floor, a coefficient with nothing left to gain would take huge steps on rounding error.
        self._floors = self._spreads**2 * (1e-15 * abs(self.scale) * self.model.is_unitless) + 1e-200
        self._noise = 1e-13 * (abs(self._null_loss) + abs(self.saturated_loss) + self.null_deviance)

    @property
    def has_deviance(self) -> bool:
        """Whether the null model leaves more than rounding error to explain."""
        return not self.null_deviance <= 100 * self._noise

    def _null_start(self, model: Model) -> np.ndarray:
        """The null model's coefficients: exact without an offset, and within the link's range with one."""
        beta, table = np.zeros(self.design.columns), self.table
        intercepts, thresholds = model.family.start(model.link, table.response, table.weights, model.nuisance)
        if model.offset is not None:
            if model.link == model.family.default_link or model.link in ("probit", "cloglog"):
                intercepts = intercepts - model.offset.mean()
            else:
                intercepts = intercepts - (model.offset.max() if model.link == "log" else model.offset.min())
        for block in self.design.blocks:
            if block.term == INTERCEPT:
                beta[block.first] = intercepts[block.predictor]
            elif block.term == THRESHOLDS and block.predictor == 1:
                beta[block.first + 1 : block.first + block.width] = thresholds
        return beta

    def workspace(
        self, table: RowTable, members: np.ndarray, slots: int = 1, only_null: bool = False
    ) -> Workspace:
        """A pass's memory, with what steps need too: which coefficients move, and their least curvatures."""
        roles, space = self.roles, self.passes.workspace(table, members, slots)
        space.set(
            free=roles.free * self._in_null if only_null else roles.free,
            fixed_values=roles.fixed_values * self._in_null if only_null else roles.fixed_values,
            aliased=self.aliased,
            floors=self._floors,
        )
        return space

    @property
    def probes(self) -> Probes | None:
        """Where to measure the error of single precision; None where all steps take exact Hessians."""
        if self._careful or self._outcome != layout.CONVERGED:
            return None
        null = self.null_beta + self.roles.fixed_values
        return Probes(self.players, null, self.beta, self._spreads * (self.roles.free > 0))

    @cached_property
    def rounding(self) -> Rounding | None:
        """What single precision does to this table's sweeps; None where it is of no use."""
        return self.probes and measure_rounding(self.passes, self.table, self.probes)

    @cached_property
    def _leeway(self) -> float:
        if self.model.classes or self.model.follow_up is not None or self._sweep:
            return 1.0
        return leeway_of(self.design, self.table, self.hessian, self.roles.free > 0)

    @cached_property
    def _hessian_rows(self) -> RowTable | None:
        if not self.probes or self.model.follow_up is not None or not self.model.is_convex:
            return None
        is_fitted = self.fitted_columns & (self.roles.free > 0)
        return hessian_rows(
            self.passes,
            self.table,
            self.players,
            self.beta,
            self.hessian,
            self.roles.squares,
            is_fitted,
            self._with_ridge,
        )

    @cached_property
    def _in_null(self) -> np.ndarray:
        """Which coefficients the null model has: controls are not among them."""
        result = np.zeros(self.design.columns)
        for block in self.design.blocks:
            result[block.span] = block.term < 0
        return result

    @property
    def null_coefficients(self) -> np.ndarray:
        """The null model's, with the fixed ones that ``null_beta`` lacks."""
        return self.null_beta + self.roles.fixed_values * self._in_null

    def _walk(
        self,
        schedule: Schedule,
        tolerance: float,
        parts: Sequence[RowTable] = (),
        only_null: bool = False,
        starts: np.ndarray | None = None,
    ) -> tuple[BatchFits, Workspace]:
        """With the table's ``parts``, the schedule is of one subset, and no rows are merged.

        ``starts`` are coefficients, (batches, coefficients, lanes), that take the place of the parents' fits.
        """
        batches, slots = len(schedule.members), int(schedule.steps[:, layout.SLOT].max()) + 1
        space = self.workspace(self.table, schedule.members, slots, only_null)
        if not self._sweep and is_worth_measuring(batches, len(self.table), tolerance) and self.rounding:
            self.rounding.allow(space, tolerance * self.null_deviance)
        # In a subtree one Hessian serves so many fits that it had better be exact.
        is_chains = batches > 1 and not schedule.steps[:, layout.DESCENDANTS].any()
        if not self._sweep and is_chains and self._hessian_rows:
            space.set(hessian_rows=addresses_of(self._hessian_rows))
        if not (parts or self._sweep):
            self._allow_merging(space, slots)
        is_deep = batches >= _MANY_BATCHES and schedule.steps[:, layout.DESCENDANTS].any()
        betas, reports = space.vectors("betas", batches + 1), space.vectors("reports", batches + 1)
        betas[0], reports[0] = self.beta[:, None], self._outcome
        space.vectors("misses", batches + 1)[0] = 0
        space.vectors("hessians", slots)[0] = self.hessian[:, None]
        space.vectors("gram")[0] = self.roles.gram[:, None]
        space.set(
            steps=schedule.steps,
            hessian_of=np.zeros(slots, np.int64),
            spreads=self._spreads,
            null=self.null_beta,
            careful=self._careful,
            bounded=self.model.is_bounded,
            unitless=self.model.is_unitless,
            null_loss=self._null_loss,
            scale=self.scale,
            tolerance=tolerance,
            leeway=self._leeway if is_deep and tolerance >= ROUGH_TOLERANCE else 1.0,
            noise=self._noise,
        )
        if self.ridge is not None:
            space.set(ridge=self.ridge)
        if starts is not None:
            betas[1:], reports[0] = starts, layout.CONVERGED
            space.vectors("hessians", slots)[0] = self.roles.gram[:, None]
            # A start is followed however badly it fits, and with exact Hessians, as none is at hand for it.
            space.set(given_starts=True, careful=True, null_loss=np.finfo(float).max / 2)
        products = self.passes.products(self.table, schedule.members, len(parts) > 1) if parts else None
        if self._sweep:
            walk_swept(space, partial(self._sweep, schedule.members))
        elif len(parts) > 1 or products:
            walk_shared(space, [self.passes.workspace(part, schedule.members) for part in parts], products)
        else:
            space.run(layout.WALK)
        loss, rank, outcome, sweeps = reports[1:].swapaxes(0, 1)
        deviance = np.maximum(2 * (loss - self.saturated_loss), self.least_deviance)
        if self.design.shrunk and not only_null:
            rank = rank - self.shrunk_counts(schedule.members)
        rank, betas = rank.astype(self.design.rank_type), betas[1:]
        if self._sweep:
            # Many such fits are held at once, and a view would hold on to its workspace's Hessians.
            sweeps, betas = sweeps.copy(), betas.copy()
        return BatchFits(deviance, rank, outcome.astype(np.int8), sweeps, betas), space

    def walk(self, schedule: Schedule, tolerance: float) -> BatchFits:
        """Fit a schedule's subsets, until the Newton decrement is that share of the null deviance."""
        return self._lowest(schedule, self._walk(schedule, tolerance)[0], tolerance)

    def _lowest(self, schedule: Schedule, fits: BatchFits, tolerance: float) -> BatchFits:
        """The fits, or where the loss is not convex, the lowest minima that other starts lead to."""
        if self._search is None:
            return fits
        found = self._search.lowest(_by_subset(schedule, fits), tolerance)
        deviance, outcome = (each.reshape(-1, LANES) for each in (found.deviance, found.outcome))
        return replace(fits, deviance=deviance, outcome=outcome, betas=in_batches(found.betas).swapaxes(1, 2))

    def walk_from(self, schedule: Schedule, starts: np.ndarray, tolerance: float) -> BatchFits:
        """Fit each batch from its own start, (batches, coefficients, lanes), to the nearest minimum."""
        return self._walk(schedule, tolerance, starts=starts)[0]

    def descend(self, members: np.ndarray, starts: np.ndarray, tolerance: float) -> Minima:
        """Fit subsets, (subsets, players), each from its own coefficients, (subsets, coefficients)."""
        schedule = apart(members)
        fits = self.walk_from(schedule, in_batches(starts).swapaxes(1, 2), tolerance)
        return _by_subset(schedule, fits).take(np.arange(len(members)))
