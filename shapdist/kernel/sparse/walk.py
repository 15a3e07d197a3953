"""The walk over the subsets of a design with large factors. It follows the compiled walk's schedules."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapdist.kernel.design import RowTable
from shapdist.kernel.lanes import LANES
from shapdist.kernel.layout import CONVERGED, DIVERGED, HINTS, PARENT
from shapdist.kernel.limits import Roles
from shapdist.kernel.passes import Passes
from shapdist.kernel.schedule import Schedule
from shapdist.kernel.sparse.curvature import Objective
from shapdist.kernel.sparse.newton import Minimum, Newton
from shapdist.kernel.sparse.ranks import Factors, Ranks
from shapdist.kernel.sparse.separation import Separation

# An effect beyond this, in a model that has diverged, is on its way to infinity.
_RUNAWAY = 8.0


class Start(NamedTuple):
    """What a fitted batch hands on to its children.

    Attributes
    ----------
    beta : (coefficients, lanes), without what was known beforehand.
    miss : how far that is from where its parent's put it.
    has_diverged, factors : by lane, whether Newton's method has diverged, and the large factors.
    """

    beta: np.ndarray
    miss: np.ndarray
    has_diverged: np.ndarray
    factors: list[Factors]

    def of_first_lane(self) -> "Start":
        """As the root of another walk."""
        beta, has_diverged = self.beta[:, :1].copy(), self.has_diverged[:1]
        return Start(beta, np.zeros((1, 1)), has_diverged, self.factors[:1] * LANES)


@dataclass(frozen=True)
class Walk:
    """All that fits any subset of one model.

    Attributes
    ----------
    null, root : the null model's coefficients, and the fit that the first batch starts from.
    ridge : by coefficient, the curvature of any penalty.
    """

    passes: Passes
    table: RowTable
    roles: Roles
    ranks: Ranks
    separation: Separation
    newton: Newton
    null: np.ndarray
    root: Start
    ridge: np.ndarray | None

    def run(self, schedule: Schedule, tolerance: float) -> tuple[list[Minimum], np.ndarray, Start]:
        """Each batch's fits, their ranks as (batches, lanes), and what the last batch hands on."""
        design = self.passes.design
        objective = Objective(self.passes, self.table, schedule.members[0], self.ridge)
        starts, minima, ranks = {0: self.root}, [], []
        for batch, members in enumerate(schedule.members, 1):
            spans = [self.ranks.span(design.terms_of(each)) for each in members]
            active, factors = (
                np.column_stack([span.active for span in spans]),
                [span.factors for span in spans],
            )
            pinned = self.roles.fixed_values[:, None] * design.active_sets(members).T[design.player_set_of]
            limits = [self.separation.effects(each) for each in factors]
            for lane, effects in enumerate(limits):
                if effects is not None:
                    pinned[:, lane] += effects * active[:, lane]

            parent, hints = starts[schedule.steps[batch, PARENT]], int(schedule.steps[batch, HINTS])
            plain = start = self._without_dropped(parent, active, factors)
            # As in the compiled walk, what such starts missed in larger models is extrapolated.
            back = hints
            while back:
                start = start - (-1) ** back.bit_count() * starts[batch - back].miss
                back = back - 1 & hints
            objective.select(members)
            null = self.null[:, None] * active + pinned
            found = self.newton.fit(objective, start * active + pinned, active, null, tolerance)

            beta, has_diverged = (found.beta - pinned) * active, found.outcome == DIVERGED
            if parent.has_diverged.any():
                # Effects that have run off already have no gradient left to show it.
                has_diverged |= parent.has_diverged & (np.abs(beta - self.null[:, None]) > self._runaway).any(
                    axis=0
                )
            miss = (beta - plain) * ((found.outcome == CONVERGED) & ~parent.has_diverged)
            starts[batch] = Start(beta, miss, has_diverged, factors)
            if not schedule.steps[batch:, HINTS].any():
                parents = {batch, *schedule.steps[batch + 1 :, PARENT].tolist()}
                starts = {index: each for index, each in starts.items() if index in parents}
            is_separated = has_diverged | [effects is not None for effects in limits]
            outcome = np.maximum(found.outcome, DIVERGED * is_separated)
            minima.append(replace(found, beta=self._with_references(found.beta, active), outcome=outcome))
            ranks.append([span.rank for span in spans])
        return minima, np.array(ranks), starts[len(minima)]

    @cached_property
    def _runaway(self) -> np.ndarray:
        return _RUNAWAY / self.newton.reach.clip(1e-300)[:, None]

    def _without_dropped(self, parent: Start, active: np.ndarray, factors: list[Factors]) -> np.ndarray:
        """The parent's coefficients that are still active, with the others' mean in the intercept."""
        beta, intercepts = parent.beta, self.passes.design.intercepts
        # Effects that ran off together are a bad start once one of them is gone.
        is_broken = parent.has_diverged & [a != b for a, b in zip(parent.factors, factors, strict=True)]
        if is_broken.any():
            null, most = self.null[:, None], self._runaway / 2
            beta = np.where(is_broken, beta.clip(null - most, null + most), beta)
        start = beta * active
        start[intercepts] += self.newton.basis.means @ (beta - start)
        return start

    def _with_references(self, beta: np.ndarray, active: np.ndarray) -> np.ndarray:
        """The same fits with each large factor's reference level at 0, as any other model has it."""
        design, roles = self.passes.design, self.roles
        for block in design.large:
            is_reference = (roles.free[block.span] == 0) & (roles.squares[block.span] > 0)
            shift = (beta[block.span][is_reference] * active[block.span][is_reference]).sum(axis=0)
            beta[block.span] -= shift * active[block.span]
            beta[design.intercepts[block.predictor]] += shift
        return beta
