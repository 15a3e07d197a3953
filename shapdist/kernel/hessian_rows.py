"""A weighted sample of a long table's rows, whose Hessians stand in for those of all rows.

A Hessian of many terms costs ten or more sweeps, and Newton's method needs it to only a digit. The gradient
is always that of all rows, so the fits end where they would have.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import linalg

from shapdist.kernel import layout
from shapdist.kernel.design import Design, RowTable
from shapdist.kernel.lanes import LANES
from shapdist.kernel.passes import Passes

_LEAST_BLOCKS, _MOST_COLUMNS = 8, 1000
_LEAST_ROWS, _ROWS_A_COLUMN = 12_000, 80
# The sample must be this many times shorter than the table.
_SHORTER = 4
# In no direction may its curvature at the full model be off by more than this factor.
_MOST_ERROR = 2.0


def _chances(design: Design, table: RowTable, curvatures: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Each row's chance of being drawn, such that rare levels and rare flags have rows too."""
    sizes = table.weights / table.weights.sum() + curvatures / curvatures.sum()
    count = max(_LEAST_ROWS, _ROWS_A_COLUMN * design.columns)
    chances = sizes * (count / 2)
    # A level has enough rows by chance if it has this many in the table.
    enough = _ROWS_A_COLUMN * len(table) / count
    for block in design.blocks:
        own = np.maximum(squares[block.span], 1)
        if block.term < 0 or own.min() > enough:
            continue
        if block.codes >= 0:
            np.maximum(chances, (_ROWS_A_COLUMN / own)[table.columns[block.codes]], out=chances)
        else:
            shares = np.square(table.numbers(block))
            np.maximum(chances, shares * (_ROWS_A_COLUMN / (shares.sum() or 1)), out=chances)
    return np.minimum(chances, 1)


def hessian_rows(
    passes: Passes,
    table: RowTable,
    players: int,
    beta: np.ndarray,
    hessian: np.ndarray,
    squares: np.ndarray,
    is_fitted: np.ndarray,
    penalised: Callable[[np.ndarray], np.ndarray],
) -> RowTable | None:
    """The sample, if it pays and gives about the full model's ``hessian`` among the fitted columns.

    ``squares`` are the columns' sums of squares, and ``penalised`` adds any penalty to a Hessian of rows.
    """
    design = passes.design
    if len(design.blocks) < _LEAST_BLOCKS or design.columns > _MOST_COLUMNS:
        return None
    if len(table) < _SHORTER * max(_LEAST_ROWS, _ROWS_A_COLUMN * design.columns):
        return None
    curvatures = np.abs(np.nan_to_num(passes.derivatives(table, beta)[1])) + 1e-300
    chances = _chances(design, table, curvatures, squares)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(table)) < chances)
    if _SHORTER * len(rows) > 1.5 * len(table):
        return None
    sample = replace(table.take(rows), weights=table.weights[rows] / chances[rows])
    sums = passes.sums(sample, np.ones((1, LANES, players), bool), beta[:, None], layout.HESSIAN)
    own, real = (
        design.unpack(packed)[np.ix_(is_fitted, is_fitted)]
        for packed in (penalised(sums[1 + design.columns :, 0]), hessian)
    )
    try:
        ratios = linalg.eigvalsh(own, real)
    except (linalg.LinAlgError, ValueError):
        return None
    return sample if 1 / _MOST_ERROR < ratios[0] <= ratios[-1] < _MOST_ERROR else None
