"""Fitting many subsets to rows in partitions. No subset waits for another, so all share each pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapdist.kernel import layout
from shapdist.kernel.rounding import is_worth_measuring
from shapdist.kernel.schedule import apart
from shapdist.kernel.solver import BatchFits, Solver
from shapdist.model.compiled.surrogate import Surrogate
from shapdist.model.compiled.tables import Table
from shapdist.partitions.pieces import Pieces
from shapdist.partitions.workers import Threads

# A step must leave less than this share of the deviance that was still to gain, or the Hessian is no guide.
_LEAST_PROGRESS = 0.2
# Each exact fit holds a Hessian for each lane, and so does each partition's answer to it.
_EXACT_CELLS, _MOST_EXACT = 2**19, 64


@dataclass(frozen=True)
class _Batch:
    """Eight subsets on their way. ``left`` is the deviance that each could still gain at the last pass."""

    members: np.ndarray
    fits: BatchFits
    left: np.ndarray | float = np.inf


def _error(before: np.ndarray | float, left: np.ndarray | float) -> np.ndarray:
    """How far off a deviance may be, once the gain that is ``left`` has been taken from it.

    That gain is misjudged as much as the Hessian is, and the last step has shown how much that is: the share
    of the gain ``before`` it that a step leaves is the square of the Hessian's relative error.
    """
    with np.errstate(all="ignore"):
        return left * np.where(np.isfinite(before), np.fmin(2 * np.sqrt(left / before), 1), 1)


class Rounds:
    """Newton's method with the gradients of all rows, and a `Surrogate` for the starts and the Hessians.

    A batch that this does not bring to its minimum quickly is fitted as in memory, at a pass a sweep.
    """

    def __init__(self, solver: Solver, surrogate: Surrogate, tables: Pieces[Table]) -> None:
        self._solver, self._surrogate, self._tables = solver, surrogate, tables

    def fit(self, batches: Sequence[np.ndarray], tolerance: float) -> list[BatchFits]:
        """The fits of batches, each of whose members are (1, lanes, players). None depends on the others."""
        starts = Threads().map(self._surrogate.start, batches)
        # A sample can be separated where all rows are not, but it is so wherever they are.
        worst = min(int(self._solver.full.outcome[0, 0]), layout.DIVERGED)
        live = {
            index: _Batch(members, start)
            for index, (members, start) in enumerate(zip(batches, starts, strict=True))
            if start.outcome.max() <= worst
        }
        done: dict[int, BatchFits] = {}
        enough, rows = tolerance * self._solver.scale, self._solver.roles.rows
        while live:
            asked = [(batch.members, batch.fits.betas[0]) for batch in live.values()]
            probes = self._solver.probes if is_worth_measuring(len(asked), rows, tolerance) else None
            sums = self._tables.total(
                partial(Table.gradients, batches=asked, probes=probes, tolerance=enough / rows)
            )
            stepped = Threads().map(self._step, list(zip(live.values(), sums, strict=True)))
            for (index, before), after in zip(list(live.items()), stepped, strict=True):
                del live[index]
                if np.all(_error(before.left, after.left) < enough):
                    done[index] = after.fits
                elif np.all(after.left < np.maximum(_LEAST_PROGRESS * before.left, enough)):
                    live[index] = after
        rest = [index for index in range(len(batches)) if index not in done]
        exact = [partial(self._solver.walk, apart(batches[index][0]), tolerance) for index in rest]
        at_once = int(np.clip(_EXACT_CELLS // self._solver.design.hessian_size, 1, _MOST_EXACT))
        done |= dict(zip(rest, self._tables.together(exact, at_once), strict=True))
        return [done[index] for index in range(len(batches))]

    @np.errstate(all="ignore")
    def _step(self, batch_and_sums: tuple[_Batch, np.ndarray]) -> _Batch:
        """The batch after a Newton step, with the deviances that the step should reach."""
        batch, sums = batch_and_sums
        fits, betas = batch.fits, batch.fits.betas[0]
        loss, gradient = sums[0], sums[1:]
        if (ridge := self._solver.ridge) is not None:
            loss, gradient = loss + ridge @ np.square(betas) / 2, gradient + ridge[:, None] * betas
        step = self._surrogate.step(batch.members, betas, gradient)
        left = np.where(np.isfinite(loss), (step * gradient).sum(axis=0), np.nan)
        deviance = np.maximum(2 * (loss - self._solver.saturated_loss) - left, 0.0)
        after = replace(fits, deviance=deviance[None], betas=(betas - step)[None])
        return _Batch(batch.members, after, left)
