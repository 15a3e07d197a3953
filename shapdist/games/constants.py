"""The sums that the measures need beside the subsets' deviances."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shapdist.inference.buckets import ResamplingUnits
from shapdist.model.fitted import FittedModel
from shapdist.model.parts import Part

# The resampling units of some rows of a part.
UnitsOf = Callable[[Part], ResamplingUnits]


def constants_of(
    full: FittedModel, units_of: UnitsOf | None, buckets: int, *, held_out: bool
) -> tuple[float | None, dict[str, np.ndarray]]:
    """The saturated log-likelihood, and by bucket the sums that the measures need beside the deviances."""
    has_loglik = not held_out and full.has_loglik
    loglik, held, by_bucket = full.pieces.total(
        partial(_sums_of_piece, units_of, buckets, full.held_dispersion, has_loglik)
    )
    names = "observations", "saturated_loglik", "dispersion"
    totals = {name: sums for name, sums in zip(names, by_bucket, strict=True) if sums is not None}
    if held is not None:
        # The dispersion is a mean over the rows, and these are their shares of its relative change.
        totals["dispersion"] = totals["dispersion"] / held - totals["observations"] / full.size.total_count
    return loglik, totals


def _sums_of_piece(
    units_of: UnitsOf | None, buckets: int, dispersion: float, has_loglik: bool, piece: FittedModel
) -> tuple[float | None, float | None, tuple[np.ndarray | None, ...]]:
    """The saturated log-likelihood and the held dispersion's sum; and by bucket, the counts and those two."""
    logliks = piece.saturated_logliks(dispersion) if has_loglik else None
    terms = piece.held_dispersion_terms() if units_of and dispersion != 1 else None
    units = units_of(piece.part) if units_of else None
    by_bucket = tuple(
        units.totals(values, buckets) if units and values is not None else None
        for values in (piece.part.evidence(), logliks, terms)
    )
    loglik, held = (None if values is None else float(values.sum()) for values in (logliks, terms))
    return loglik, held, by_bucket
