"""Minimise the loss of eight models by Newton steps, each of which conjugate gradients find.

The residual of conjugate gradients understates their error by at most the least eigenvalue of the
preconditioned Hessian. The last step is solved until even that bound is within the tolerance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from shapdist.kernel.design import Design
from shapdist.kernel.lanes import LANES
from shapdist.kernel.layout import CONVERGED, DIVERGED, FAILED
from shapdist.kernel.sparse.conjugate import Preconditioner, positive, solve
from shapdist.kernel.sparse.curvature import Objective
from shapdist.kernel.sparse.matrix import SparseProducts

_MOST_STEPS, _MOST_SWEEPS = 200, 50_000
# A bounded fit that is turned back this often is pressing on the edge.
_MOST_RETREATS, _MOST_BOUNDED_RETREATS = 40, 30
# Over the null deviance: a squared gradient that is rounding error, and a decrement that ends a divergence.
_ROUNDING, _STALLED = 1e-21, 1e-10
# And a decrement that only a level far out, where it has no curvature, can cause.
_FAR_OUT = 100.0
# A subset's least eigenvalue may be this much below the full model's.
_SAFETY = 4.0
# A step far from the minimum is solved only until this share of its squared residual is left.
_ROUGH = 0.03
# In the linear predictor: a step that has not settled, one after which the diagonal is out of date, and one
# beyond which a level is moved by its log. Newton's step for the log of a mean is the ratio that it lacks.
_MOVING, _STALE, _LONG = 0.1, 0.3, 2.0
# The decrement, over the null deviance, under which a creeping step is made this many times as long.
_NEAR, _STRETCH = 1e-4, 8.0
# Where a number moves some row this far, so many narrow columns take their exact block as preconditioner.
_RUNAWAY, _MOST_EXACT = 30.0, 100
# A damped step must gain this share of what its slope promises. A quadratic loss would gain half.
_LEAST_GAIN = 0.3


class _Point(NamedTuple):
    beta: np.ndarray
    loss: np.ndarray
    gradient: np.ndarray


@dataclass(frozen=True)
class Minimum:
    """Fitted lanes. ``beta`` is (coefficients, lanes)."""

    beta: np.ndarray
    loss: np.ndarray
    outcome: np.ndarray
    sweeps: int


@dataclass(frozen=True)
class Basis:
    """Parts of a matrix of cross products that, rescaled, stands for each subset's Hessian.

    Attributes
    ----------
    corner : its block of the narrow columns.
    means : the columns' weighted means, as (intercepts, coefficients).
    """

    corner: np.ndarray
    means: np.ndarray

    @classmethod
    def of(cls, products: SparseProducts, other: SparseProducts | None = None, share: float = 0.0) -> Self:
        """Of one matrix, with that share of any other added."""
        intercepts = products.design.intercepts
        corner, totals = products.corner, products.matrix[intercepts].toarray()
        if other:
            corner, totals = (
                corner + share * other.corner,
                totals + share * other.matrix[intercepts].toarray(),
            )
        return cls(corner, np.linalg.solve(totals[:, intercepts], totals))


@dataclass(frozen=True)
class Newton:
    """What the steps of all subsets of one model share.

    Attributes
    ----------
    eigenvalue : the least of the full model's preconditioned Hessian.
    reach, floors : by coefficient, the largest size of its column, and the least curvature.
    null_loss, scale, noise : the null model's loss and deviance, and the rounding error of a loss.
    rows : how many the table has.
    """

    design: Design
    basis: Basis
    eigenvalue: float
    reach: np.ndarray
    floors: np.ndarray
    null_loss: float
    scale: float
    noise: float
    rows: int
    is_linear: bool
    is_unitless: bool
    is_bounded: bool

    @cached_property
    def _measured_by(self) -> np.ndarray:
        """For each narrow column, the indicator whose curvature it follows: its own, or its intercept."""
        blocks, result = self.design.blocks, np.arange(self.design.columns)
        for block in blocks:
            if block.values >= 0:
                result[block.span] = self.design.intercepts[block.predictor]
        return result[self.design.narrow]

    def _preconditioner(self, objective: Objective, active: np.ndarray, beta: np.ndarray) -> Preconditioner:
        diagonal, narrow, corner = objective.level_curvatures(), self.design.narrow, self.basis.corner
        moves = (np.abs(beta[narrow]) * active[narrow]).max(axis=1) * self.reach[narrow]
        if (
            self.is_unitless
            and len(narrow) <= _MOST_EXACT
            and (moves > _RUNAWAY)[self._measured_by != narrow].any()
        ):
            # A number that separates the response keeps next to none of the curvature that others have.
            corner = positive(np.nan_to_num(objective.block(narrow)), self.floors[narrow])
            diagonal[narrow] = corner.diagonal(axis1=1, axis2=2).T
        else:
            known = corner.diagonal()
            ratios = known / known[np.searchsorted(narrow, self._measured_by)].clip(1e-300)
            diagonal[narrow] = diagonal[self._measured_by] * ratios[:, None]
        diagonal += self.floors[:, None]
        return Preconditioner.of(self.design, diagonal, active, corner)

    def _moves(self, step: np.ndarray) -> np.ndarray:
        """The most that each block's step adds to a linear predictor, as (blocks, lanes)."""
        sizes = np.abs(step.T * self.reach)
        return np.array([sizes[:, block.span].max(axis=1) for block in self.design.blocks])

    def _damped(self, step: np.ndarray) -> np.ndarray:
        step = step.copy()
        for block in self.design.large:
            own = step[block.span]
            is_long = np.abs(own) > _LONG
            own[is_long] = np.sign(own[is_long]) * (_LONG + np.log1p(np.abs(own[is_long]) - _LONG))
        return step

    def _search(
        self, objective: Objective, here: _Point, step: np.ndarray, size: np.ndarray, longest: np.ndarray
    ) -> tuple[_Point, np.ndarray, int]:
        """A point no worse than ``here``, the share of the step that leads there, and the sweeps it took.

        It tries that ``size`` first, and ends with 0 in a lane that has no such point.
        """
        is_damped = (longest > _LONG) & (size == 1)
        damped = self._damped(step) if is_damped.any() else step
        # Effects that must move together are set apart by damping, so a damped step has to gain more.
        wanted = _LEAST_GAIN * np.abs(np.einsum("cl,cl->l", here.gradient, damped))
        for sweeps in range(1, _MOST_RETREATS):
            beta = here.beta + np.where(is_damped, damped, step * size)
            there = _Point(beta, *objective.evaluate(beta))
            is_better = np.isfinite(there.loss) & (there.loss <= here.loss + self.noise - wanted * is_damped)
            is_worse = (size > 0) & ~is_better
            if not is_worse.any():
                return there, size, sweeps
            shorter = np.minimum(0.3 * size, 10 / longest.clip(1) if sweeps > 2 else 1.0)
            size, is_damped = np.where(is_worse & ~is_damped, shorter, size), is_damped & ~is_worse
        return there._replace(beta=np.where(is_worse, here.beta, beta)), size * ~is_worse, sweeps

    def fit(
        self, objective: Objective, start: np.ndarray, active: np.ndarray, null: np.ndarray, tolerance: float
    ) -> Minimum:
        """Fit from ``start``, until the deviance still to gain is that share of the null deviance.

        A lane that fails starts again from the ``null`` model. A fit on the edge of the means' range fails.
        """
        is_warm = not np.array_equal(start, null)
        found = self._minimise(objective, start, active, tolerance, is_warm)
        has_failed = found.outcome == FAILED
        if not (has_failed.any() and is_warm):
            return found
        again = self._minimise(objective, np.where(has_failed, null, found.beta), active, tolerance, False)
        outcome = np.where(has_failed, again.outcome, np.maximum(found.outcome, again.outcome))
        return replace(again, outcome=outcome, sweeps=found.sweeps + again.sweeps)

    @np.errstate(all="ignore")
    def _minimise(
        self, objective: Objective, start: np.ndarray, active: np.ndarray, tolerance: float, is_warm: bool
    ) -> Minimum:
        """A warm start that is worse than the null model, or far out in some level, fails at once."""
        here = _Point(start.copy(), *objective.evaluate(start))
        enough = self.scale * max(tolerance * self.eigenvalue / _SAFETY, _ROUNDING)
        stalled = self.scale * min(_STALLED, 1e-5 / self.rows)
        outcome, lowest = np.full(LANES, FAILED), here.loss.copy()
        going, was_stalled = np.isfinite(here.loss), np.zeros(LANES, bool)
        going &= (here.loss <= self.null_loss + self.noise) | (not is_warm)
        size, gained, has_crept = np.zeros(LANES), np.full(LANES, np.inf), np.zeros(LANES, bool)
        preconditioner, sweeps, retreats = None, 1, 0

        def target(left: np.ndarray) -> np.ndarray:
            going[is_warm & (left > _FAR_OUT * self.scale)] = False
            # A step need be no more exact than the quadratic model that it minimises.
            rough = 0.0 if self.is_linear else left * np.minimum(_ROUGH, 3 * left / self.scale)
            return np.where(going, np.where(rough > 100 * enough, rough, enough), np.inf)

        for _ in range(_MOST_STEPS):
            preconditioner = preconditioner or self._preconditioner(objective, active, here.beta)
            found = solve(objective.product, preconditioner, -here.gradient, target)
            step, gain, sweeps = found.x, found.form, sweeps + len(found.steps)
            step[:, ~(going & np.isfinite(gain))] = 0
            moves = self._moves(step)
            longest = moves.max(axis=0) * self.is_unitless * (not self.is_linear)
            # The quadratic model errs by about its gain times the most that a row is moved.
            doubt = 0.0 if self.is_linear else np.minimum(moves.sum(axis=0), 1) if self.is_unitless else 1.0
            is_solved = going & (found.left <= enough)
            has_settled = is_solved & (gain * doubt < tolerance * self.scale) & (longest < _MOVING)
            is_stalled = going & (gain < stalled) & (longest >= _MOVING)
            has_diverged, was_stalled = is_solved & is_stalled & was_stalled, is_stalled
            outcome[has_settled], outcome[has_diverged] = CONVERGED, DIVERGED
            lowest[going] = (here.loss - gain / 2)[going]
            if has_settled.any() and not self.is_bounded:
                here.beta[:] += step * has_settled
            going &= ~(has_settled | has_diverged)
            if not going.any():
                break

            # Under separation each step goes the same way, and leaves 1/e of the gain. One then goes further.
            is_creeping = (np.abs(gain / gained - 0.4) < 0.15) & (gain < _NEAR * self.scale) & (size == 1)
            size = going * np.where(is_creeping & (longest > _STALE), _STRETCH, 1.0)
            before, gained = here.loss, gain
            here, size, tries = self._search(objective, here, step * going, size, longest)
            sweeps, retreats, has_crept = sweeps + tries, retreats + tries - 1, has_crept | (size > 1)
            # A fit that cannot go on still stands if it has next to nothing left to gain.
            is_stuck = going & (size < 1e-3) & ~(before - here.loss > self.noise) | going & (size == 0)
            outcome[is_stuck & (gain < 10 * _STALLED * self.scale)] = CONVERGED
            going &= ~is_stuck
            is_pressing = self.is_bounded and retreats > _MOST_BOUNDED_RETREATS
            if is_pressing or sweeps > _MOST_SWEEPS or not going.any():
                break
            if not self.is_unitless or (longest * size).max() > _STALE:
                preconditioner = None
        if has_crept.any():
            # Effects that have run off by long steps have no gradient left to show it.
            has_run_off = has_crept & (self._moves(here.beta - start).max(axis=0) > _STRETCH)
            outcome[has_run_off & (outcome == CONVERGED)] = DIVERGED
        return Minimum(here.beta, lowest, outcome, sweeps)
