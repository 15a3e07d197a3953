"""Refitting the subsets' intercepts on the test rows, so that a shift in level costs no model anything."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shapdist.errors import FitError
from shapdist.model.interface import Rows, SubsetFits

_MOST_STEPS = 60
# A fit stops when the deviance that it can still gain is this share of the training rows' null deviance.
_TOLERANCE = 1e-13


def intercept_sums(rows: Rows, fits: SubsetFits) -> np.ndarray:
    """The rows' loss and its first two derivatives in the intercept, as (3, subsets)."""
    if not len(rows):
        return np.zeros((3, len(fits.members)))
    sums = rows.bucket_sums(fits, np.zeros(len(rows), np.uint16), 1, with_scores=True)
    return np.array([sums.losses[:, 0], sums.scores[:, 0, 0], sums.curvature])


def rebased(
    fits: SubsetFits, intercept: int, sums_at: Callable[[SubsetFits], np.ndarray], unit: float
) -> SubsetFits:
    """The fits with the coefficient at ``intercept`` where the loss is least, by Newton's method.

    ``sums_at`` gives the `intercept_sums` of all test rows, and ``unit`` is the scale of a deviance.
    """

    def shifted(shifts: np.ndarray) -> SubsetFits:
        coefficients = fits.coefficients.copy()
        coefficients[:, intercept] += shifts
        return replace(fits, coefficients=coefficients)

    sums, shifts, lengths = sums_at(fits), np.zeros(len(fits.members)), np.ones(len(fits.members))
    if not np.isfinite(sums).all():
        return fits
    for _ in range(_MOST_STEPS):
        steps = -lengths * sums[1] / np.maximum(np.abs(sums[2]), 1e-300)
        if not (is_open := -steps * sums[1] > _TOLERANCE * unit).any():
            return shifted(shifts + steps * (lengths == 1))
        tried = sums_at(shifted(shifts + steps))
        is_better = np.isfinite(tried).all(axis=0) & (tried[0] <= sums[0] + 1e-12 * np.abs(sums[0]))
        shifts, sums = shifts + steps * is_better, np.where(is_better, tried, sums)
        lengths = np.where(is_better, 1.0, lengths / (1 + 3 * is_open))
    raise FitError(
        "holdout: rebase finds no intercept for the test rows. Leave it out, or mark more of them."
    )
