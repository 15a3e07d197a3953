"""How far the fits of a walk may trust a Hessian that has proved good in its earlier ones."""

import numpy as np

from shapdist.kernel.design import Design, RowTable

# A fit may stop at this many times its tolerance,
_LEEWAY = 10.0
# unless some column's variance, under the rows' curvatures, is less than this share of its squared range.
_RARE = 1e-3


def leeway_of(design: Design, table: RowTable, hessian: np.ndarray, is_fitted: np.ndarray) -> float:
    """The most that a tolerance is multiplied by: 1 if a column rests on few rows.

    One player can change those rows' weights, and so that column's curvature, and hardly the deviance. The
    earlier fits would then have given no warning.
    """
    (intercept,), columns, curvatures = (
        design.intercepts,
        np.arange(design.columns),
        design.diagonal_of(hessian),
    )
    cross = hessian[design.row_start[np.maximum(columns, intercept)] + np.minimum(columns, intercept)]
    ranges = np.ones(design.columns)
    for block in design.blocks:
        if block.values >= 0:
            ranges[block.span] = np.ptp(table.columns[block.values]) * block.scale
    with np.errstate(all="ignore"):
        shares = (curvatures / curvatures[intercept] - (cross / curvatures[intercept]) ** 2) / ranges**2
    return _LEEWAY if np.all(shares[is_fitted & (columns != intercept)] > _RARE) else 1.0
