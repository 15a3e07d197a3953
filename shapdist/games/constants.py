"""The sums that the measures need beside the subsets' deviances."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shapdist.chunks import by_chunks
from shapdist.inference.buckets import ResamplingUnits
from shapdist.model.fitted import FittedModel
from shapdist.model.parts import Part
from shapdist.model.residuals import pearson_terms, row_deviances

# The resampling units of some rows of a part.
UnitsOf = Callable[[Part], ResamplingUnits]


def constants_of(
    full: FittedModel, units_of: UnitsOf | None, buckets: int, *, held_out: bool
) -> tuple[float | None, dict[str, np.ndarray]]:
    """The saturated log-likelihood, and by bucket the sums that the measures need beside the deviances."""
    has_loglik = not held_out and _has_loglik(full)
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
    logliks = _saturated_logliks(piece, dispersion) if has_loglik else None
    terms = _held_dispersion_terms(piece) if units_of and dispersion != 1 else None
    units = units_of(piece.part) if units_of else None
    by_bucket = tuple(
        units.totals(values, buckets) if units and values is not None else None
        for values in (piece.part.evidence(), logliks, terms)
    )
    loglik, held = (None if values is None else float(values.sum()) for values in (logliks, terms))
    return loglik, held, by_bucket


def _has_loglik(full: FittedModel) -> bool:
    family = full.part.model.family
    return family.has_likelihood and not (family.holds_dispersion and not full.dispersion > 0)


def _saturated_logliks(piece: FittedModel, dispersion: float) -> np.ndarray:
    """Each row's weighted log-likelihood at a perfect fit, under the held dispersion."""
    model, weights, trials = piece.part.model, piece.part.weights, piece.part.sample.trials

    def of_chunk(rows: slice) -> np.ndarray:
        y, own_trials = model.response[rows], None if trials is None else trials[rows]
        return model.family.saturated_logliks(
            y, weights.take(rows), own_trials, model.nuisance, dispersion, piece.backend.observed
        )

    return by_chunks(of_chunk, len(model.response))


def _held_dispersion_terms(piece: FittedModel) -> np.ndarray:
    """Each row's part of the sum that `FittedModel.held_dispersion` is estimated from."""
    if piece.part.name is None:
        return pearson_terms(piece.backend)
    return row_deviances(piece.backend, piece.backend.coefficients)
