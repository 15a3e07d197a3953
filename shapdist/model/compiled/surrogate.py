"""A loss that stands in for that of all rows, and needs only a sample of them.

It is the weighted sample's loss plus a quadratic in the coefficients, such that its value, gradient and
Hessian are those of all rows at the full model. That takes out nearly all of the noise in the sample's
responses, so each subset's minimum is close to the real one, and so is its Hessian there.
"""

from dataclasses import replace

import numpy as np

from shapdist.kernel import layout
from shapdist.kernel.lanes import LANES
from shapdist.kernel.schedule import apart
from shapdist.kernel.solver import BatchFits, Solver
from shapdist.kernel.systems import solve_for

# The surrogate's own minimum is further than this from the real one, as a share of the null deviance.
_TOLERANCE = 1e-7


class Surrogate:
    """Starts and Newton steps for a batch of subsets, whose ``members`` are (1, lanes, players)."""

    def __init__(self, sample: Solver, whole: Solver) -> None:
        """``whole`` has the fit to all rows, of which ``sample`` has some."""
        self._sample, self._whole = sample, whole.swept_by(None)
        everybody = np.ones((1, LANES, whole.players), bool)
        at_full = sample.passes.sums(sample.table, everybody, whole.beta[:, None], layout.HESSIAN)
        loss, self._gradient, hessian = np.split(at_full, [1, 1 + len(whole.beta)])
        self._constant = whole.full.deviance[0, 0] / 2 + whole.saturated_loss - loss
        self._hessian = whole.hessian[:, None] - hessian
        self._matrix = whole.design.unpack_sparse(self._hessian[:, 0])

    @np.errstate(all="ignore")
    def _sweep(
        self, members: np.ndarray, betas: np.ndarray, mode: int, settings: np.ndarray | None = None
    ) -> np.ndarray:
        sample, whole = self._sample, self._whole
        sums = sample.passes.sums(sample.table, members, betas, mode, settings)
        loss, gradient, hessian = np.split(sums, [1, 1 + len(betas)])
        moved = np.where(whole.roles.free[:, None] > 0, betas - whole.beta[:, None], 0.0)[:, : sums.shape[1]]
        bent = self._matrix @ moved
        loss += self._constant + (moved * (bent / 2 - self._gradient)).sum(axis=0)
        gradient += bent - self._gradient
        hessian += self._hessian[: len(hessian)]
        return sums

    def start(self, members: np.ndarray) -> BatchFits:
        """The surrogate's minima. Where the loss is not convex, they are those near the sample's lowest."""
        schedule, solver = apart(members[0]), self._whole.swept_by(self._sweep)
        # Any penalty is a quadratic too, and so is part of the surrogate already.
        solver.ridge = None
        if self._sample.model.is_convex and self._whole.full.outcome[0, 0] != layout.DIVERGED:
            return solver.walk(schedule, _TOLERANCE)
        own = self._sample.walk(schedule, _TOLERANCE)
        if self._sample.model.is_convex:
            # The quadratic would hide that a subset is separated, as the sample is wherever all rows are.
            found = solver.walk(schedule, _TOLERANCE)
        else:
            found = solver.walk_from(schedule, own.betas, _TOLERANCE)
        return replace(found, outcome=np.maximum(found.outcome, own.outcome))

    def step(self, members: np.ndarray, betas: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """H⁻¹g for the gradient g of all rows and the surrogate's Hessian H, as (coefficients, lanes)."""
        hessians = self._sweep(members, betas, layout.HESSIAN)[1 + len(betas) :]
        return solve_for(self._whole, members, gradient[None], hessians)[0][0]
