"""Summaries of a model's fit that hold no single row: its calibration, and the rootogram of counts."""

from collections.abc import Sequence

import numpy as np

from shapdist.families.links import LINKS
from shapdist.model.fitted import FittedModel
from shapdist.model.heldout import HeldOut
from shapdist.model.predicted import Predicted
from shapdist.schema.calibration import Calibration, Rootogram

# The summaries use at most this many rows, evenly spaced.
MOST_ROWS = 100_000
_POINTS, _LEAST_IN_POINT = 20, 5
_MOST_BARS = 60
# Rows whose log means agree this closely share one distribution of counts. Lower means count as 0.
_LOG_STEP, _LOWEST_LOG = 0.05, -46.0


def calibration_of(rows: Predicted) -> Calibration:
    """Observed against fitted means, in bins of the predicted rows."""
    model = rows.model
    if not model.classes:
        return _of_means(rows)
    # Every class's fitted probability, against whether the row has that class.
    chances, hits = rows.chances.ravel(), (model.response == np.arange(model.classes)[:, None]).ravel()
    weights = np.tile(model.weights, model.classes)
    return _grouped(chances, weights * chances, weights * hits, weights, len(model.weights))


def _grouped(
    key: np.ndarray, fitted: np.ndarray, observed: np.ndarray, sizes: np.ndarray, rows: int
) -> Calibration:
    """Fitted and observed totals over the total size, in equal groups along the key."""
    order, points = np.argsort(key), max(min(_POINTS, rows // _LEAST_IN_POINT), 1)
    starts = np.arange(points) * len(key) // points
    fitted, observed, sizes = (np.add.reduceat(values[order], starts) for values in (fitted, observed, sizes))
    return Calibration(fitted=(fitted / sizes).tolist(), observed=(observed / sizes).tolist())


def _of_means(rows: Predicted) -> Calibration:
    """Rows are sorted by their risk: their fitted count mostly tells how long they were observed."""
    model, part, eta = rows.model, rows.part, rows.eta[0]
    fitted = model.mean(eta)
    sizes, is_rate = model.weights, part.size_as == "divisor"
    # Only a mean that is in proportion to the size at risk has a rate.
    if rows.log_size is not None and model.link == "log" and not model.family.is_truncated:
        sizes, is_rate = sizes * np.exp(rows.log_size), True
    found = _grouped(rows.risk, model.weights * fitted, model.weights * model.response, sizes, len(eta))
    return found.replace(per=part.size_name) if is_rate else found


def hazard_calibration(full: FittedModel, folds: Sequence[HeldOut]) -> Calibration:
    """A Cox model's observed against its fitted hazard, both over the hazard of a model without terms.

    The rows are sorted by their linear predictor. Test rows have their own fold's risk sets.
    """
    scored = [(fold.test, fold.test_model, fold.full_model(full.part).backend) for fold in folds]
    found = []
    for rows, model, fit in scored or [(full.backend.rows, full.backend.model, full.backend)]:
        events, beta = model.weights * model.response, fit.coefficients
        plain, fitted = (events + rows.derivatives(each)[0][0] for each in (np.zeros(len(beta)), beta))
        found.append(np.array([rows.linear_predictors(beta)[0], fitted, events, plain])[:, plain > 0])
    eta, fitted, events, plain = np.concatenate(found, axis=1)
    return _grouped(eta, fitted, events, plain, int(np.count_nonzero(events)))


def rootogram_of(rows: Predicted) -> Rootogram | None:
    """Observed and expected frequencies of the counts. None unless the response holds mostly small counts."""
    model = rows.model
    y, weights = model.response, model.weights
    if not (model.family.is_count and np.array_equal(np.floor(y), y)):
        return None
    observed = np.bincount(np.minimum(y, _MOST_BARS).astype(np.intp), weights)[:_MOST_BARS]
    if y.max() >= 20 * _MOST_BARS or observed.sum() <= 0.8 * weights.sum():
        return None
    with np.errstate(divide="ignore", over="ignore"):
        log_means = np.log(np.maximum(LINKS[model.link].mean(rows.eta[0]), 0.0)).clip(
            _LOWEST_LOG, -_LOWEST_LOG
        )
    steps = ((log_means - _LOWEST_LOG) / _LOG_STEP).astype(np.intp)
    sizes, sums = np.bincount(steps, weights), np.bincount(steps, weights * log_means)
    sizes, sums = sizes[sizes > 0], sums[sizes > 0]
    family = model.mean_family
    counts = np.arange(int(family.domain.low), len(observed))
    expected = np.exp(family.log_density(counts[:, None], sums / sizes, model.nuisance, 1.0)) @ sizes
    # The rows may be a sample of those that are scored.
    test, every = rows.part.sample.test, rows.part.model.weights
    scale = (every if test is None else every[test]).sum() / weights.sum()
    return Rootogram(
        counts=counts.tolist(),
        observed=(observed[counts] * scale).tolist(),
        expected=(expected * scale).tolist(),
    )
