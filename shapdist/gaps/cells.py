"""A gap between the cells of a fixed grid, such as a rating table by year.

The mix of the cells is as it is, and only the response within each varies. So a cell's influence is what a
figure gains when the cell's response moves by its standard deviation.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapdist.data.sample import Term
from shapdist.inference.cells import Grid, grid_of
from shapdist.model.fitted import FittedModel, fitted_piece

_SIGN_STREAM = 32
# The responses move by this share of their standard deviations, which keeps a proportion within its range.
_SHARE = 1e-3


def grid_of_groups(fulls: list[FittedModel], is_adjusted: bool) -> Grid | None:
    """The grid that the rows make with the group as an axis. A hurdle's rows are never cells."""
    full, sample = fulls[0], fulls[0].part.sample
    if len(fulls) > 1 or not full.has_all_rows or full.backend.is_sparse:
        return None
    if not is_adjusted:
        sample = replace(sample, terms=(*sample.terms, Term("", (), codes=sample.side, levels=sample.sides)))
    return grid_of(sample, full.backend)


@dataclass(frozen=True)
class ShakenCells:
    """The cells with each response moved a little, up or down at random.

    Attributes
    ----------
    full : the full model's coefficients on those cells.
    amounts : by how much each cell's part of its rate's numerator has moved.
    share : the size of the moves, in standard deviations.
    """

    full: FittedModel
    amounts: np.ndarray
    share: float = _SHARE

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, full: FittedModel, grid: Grid, seed: int) -> Self:
        model, eta = full.part.model, full.predictors()[0]
        step = 1e-6 * np.maximum(np.abs(eta), model.is_unitless)
        slopes = (model.mean(eta + step) - model.mean(eta - step)) / (2 * step)
        slopes = np.ones(len(eta)) if model.link == "identity" else slopes
        # The information on a linear predictor is the mean's squared slope over the response's variance.
        deviations = np.abs(slopes) * np.sqrt(grid.dispersion / full.information(slice(None))[0])
        signs = np.random.default_rng([seed, _SIGN_STREAM]).choice([-1.0, 1.0], len(eta))
        moves = _SHARE * signs * np.nan_to_num(deviations, posinf=0.0)
        part = replace(full.part, model=replace(model, response=model.response + moves))
        return cls(fitted_piece(full.backend.mover, part), model.weights * moves)
