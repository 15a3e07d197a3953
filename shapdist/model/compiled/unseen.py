"""Levels that a fold's training rows lack or separate, and the coefficients that predict them.

Such a level is predicted at its factor's weighted mean effect: its limit would make a test deviance infinite.
A cell of an interaction keeps the effects of its members' levels. A credibility term needs none of this,
since its penalty leaves an unseen level at 0.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from shapdist.data.terms.members import levels_in_cells
from shapdist.errors import FitError
from shapdist.kernel.design import CoefficientBlock, Design, RowTable
from shapdist.kernel.layout import FACTOR
from shapdist.kernel.solver import Solver
from shapdist.model.interface import Convergence, SubsetFits

# A diverging fit stops with its infinite effects near 20 on the link's scale; real ones are under 5.
_RUNAWAY = 8.0
# Levels that hold more of the training rows than this are no accident of a fold: the response is separated.
_RARE = 0.25
_BACKFITS = 10


def _levelled(design: Design) -> list[CoefficientBlock]:
    return [b for b in design.blocks if b.codes >= 0 and b.term >= 0 and b not in design.shrunk]


def level_weights(design: Design, table: RowTable, has_order: bool) -> np.ndarray:
    """By coefficient, its level's weight; and where classes have no order, that of its first class."""
    weights = [table.weights] if has_order else [table.weights, table.weights * (table.response == 0)]
    sums = np.zeros((len(weights), design.columns))
    for block in _levelled(design):
        sums[:, block.span] = [np.bincount(table.columns[block.codes], own, block.width) for own in weights]
    return sums


def _additive(effects: np.ndarray, weights: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The weighted fit of cells' effects, (fits, cells), by their ``members``' levels, by backfitting."""
    fitted, cells = np.zeros(effects.shape), np.arange(effects.shape[1])
    indicators = [sparse.csr_array((np.ones(len(cells)), (cells, levels))) for levels in members]
    totals = [(weights @ each).clip(1e-300) for each in indicators]
    for _ in range(_BACKFITS):
        for levels, each, total in zip(members, indicators, totals, strict=True):
            fitted += ((weights * (effects - fitted)) @ each / total)[:, levels]
    return fitted


class UnseenLevels:
    """The unseen levels of a model that was fitted to training rows."""

    def __init__(self, solver: Solver, names: Sequence[str], weights: np.ndarray) -> None:
        """``weights`` are the training rows' `level_weights`."""
        self._solver, self._names, self._levelled = solver, names, _levelled(solver.design)
        self._level_weights, self._unseen = weights[0], solver.roles.fixed_values != 0
        design = solver.design
        # These interactions are fitted before their members, and so hold those effects too.
        self._members = {
            block: levels_in_cells(design.terms[block.term], design.terms)
            for block in (design.large or design.blocks[: design.diagonal > 0])
            if len(design.terms[block.term].players) > 1
        }
        has_no_curvature = solver.design.diagonal_of(solver.hessian) == 0
        # A level without the first class sends all its coefficients off together, so none is fixed.
        lacks_rows = (weights == 0).any(axis=0)
        for block in self._levelled:
            span = block.span
            self._unseen[span] |= lacks_rows[span] | (block.kind != FACTOR) & has_no_curvature[span]

    @property
    def in_full(self) -> np.ndarray:
        """By coefficient, whether its level is unseen in the full model."""
        solver, unseen = self._solver, self._unseen.copy()
        if solver.full.outcome[0, 0] == Convergence.DIVERGED:
            for block in self._levelled:
                unseen[block.span] |= self._runaway(block, solver.beta[None, block.span])[0]
        return unseen

    def at_mean_effects(self, fits: SubsetFits) -> SubsetFits:
        """The fits with each unseen level at its factor's mean effect."""
        diverged = fits.status == Convergence.DIVERGED
        if not (diverged.any() or self._unseen.any()):
            return fits
        coefficients = fits.coefficients.copy()
        for block in self._solver.design.blocks:
            if block.term < 0 or block in self._solver.design.shrunk:
                continue
            if not (diverged.any() or self._unseen[block.span].any()):
                continue
            effects, weights = coefficients[:, block.span], self._level_weights[block.span]
            # Rare levels of several terms can separate together, in some subsets and not in others.
            runaway = np.zeros(effects.shape, bool)
            if diverged.any():
                runaway[diverged] = self._runaway(block, effects[diverged])
            is_common = runaway @ weights > _RARE * weights.sum() if block.codes >= 0 else runaway[:, 0]
            if is_common.any():
                raise self._separation(fits.members[is_common])
            if block.codes >= 0:
                unseen = runaway | self._unseen[block.span]
                seen = weights * ~unseen
                mean = (seen * effects).sum(axis=1) / np.maximum(seen.sum(axis=1), 1e-300)
                usual = mean[:, None]
                if block in self._members and unseen.any():
                    usual = usual + _additive(effects - usual, seen, self._members[block])
                np.copyto(effects, usual, where=unseen)
        return replace(fits, coefficients=coefficients)

    def _runaway(self, block: CoefficientBlock, effects: np.ndarray) -> np.ndarray:
        """Which of diverged fits' effects, (fits, levels), are on their way to infinity."""
        if block.codes >= 0:
            seen = self._level_weights[block.span] * ~self._unseen[block.span]
            if not seen.any():
                return np.zeros(effects.shape, bool)
            medians = np.quantile(effects, 0.5, axis=1, weights=seen, method="inverted_cdf")
            effects = effects - medians[:, None]
        spread = self._solver.table.numbers(block).std() if block.values >= 0 else 1.0
        return (np.abs(effects) * spread > _RUNAWAY) & ~self._unseen[block.span]

    def _separation(self, members: np.ndarray) -> FitError:
        held = ", ".join(np.array(self._names)[members[members.sum(axis=1).argmin()]])
        return FitError(
            f"measure: heldout_kl has no value here: {held or 'the controls'} separate the response in the "
            "training rows, so predictions are infinitely sure. Use measure: kl, or leave one of them out."
        )
