"""Summaries of a model's fit that hold no single row: its calibration, and the rootogram of counts."""

from collections.abc import Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class _Rows:
    """What is summed in each bin. Every array has an entry a row.

    Attributes
    ----------
    key : what the rows are sorted by.
    fitted, observed, sizes : a bin's means are the first two's totals over that of the third.
    variances : those of ``observed`` if the model is right and the rows are independent.
    frequencies : how many independent observations make up ``observed``.
    clusters : the codes of the rows that belong together, or None.
    """

    key: np.ndarray
    fitted: np.ndarray
    observed: np.ndarray
    sizes: np.ndarray
    variances: np.ndarray
    frequencies: np.ndarray
    clusters: np.ndarray | None

    def binned(self, evidence: int) -> Calibration:
        """In about equal bins, of which there are as many as ``evidence`` rows or events allow."""
        ordered, count = np.sort(self.key), max(min(_POINTS, evidence // _LEAST_IN_POINT), 1)
        # Rows of equal keys stay together, or the order of the file would decide what a bin observes.
        starts = np.unique(ordered[np.arange(count) * len(ordered) // count])
        bins = np.searchsorted(starts[1:], self.key, "right")
        fitted, observed, sizes = (np.bincount(bins, own) for own in (self.fitted, self.observed, self.sizes))
        # The residuals' own spread collapses in a bin without events, and the model's misses clusters.
        errors = np.sqrt(np.fmax(np.bincount(bins, self.variances), self._squared_residuals(bins)))
        means = np.array([fitted, observed, errors]) / sizes
        return Calibration(fitted=means[0].tolist(), observed=means[1].tolist(), se=means[2].tolist())

    def _squared_residuals(self, bins: np.ndarray) -> np.ndarray:
        residuals = self.observed - self.fitted
        if self.clusters is None:
            return np.bincount(bins, residuals**2 / self.frequencies)
        cells, places = np.unique(self.clusters.astype(np.int64) * _POINTS + bins, return_inverse=True)
        return np.bincount(cells % _POINTS, np.bincount(places, residuals) ** 2)


def _units(rows: Predicted, is_sample: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The rows' sampling weights, frequencies and clusters. A sample draws a row with all its frequency."""
    sample, ones = rows.part.sample, np.ones(len(rows.model.weights))
    sampling, frequency = sample.weights.sampling, rows.scaled(sample.weights.frequency)
    return (
        ones if sampling is None else rows.take(sampling),
        ones if frequency is None or is_sample else frequency,
        None if sample.cluster is None else rows.take(sample.cluster),
    )


@np.errstate(all="ignore")
def calibration_of(rows: Predicted, is_sample: bool) -> Calibration:
    """Observed against fitted means, in bins of the predicted rows, which may be a sample of all."""
    model, units = rows.model, _units(rows, is_sample)
    if not model.classes:
        return _of_means(rows, *units)
    # Every class's fitted probability, against whether the row has that class.
    chances, hits = rows.chances.ravel(), (model.response == np.arange(model.classes)[:, None]).ravel()
    weights, sampling, frequencies = (np.tile(own, model.classes) for own in (model.weights, *units[:2]))
    clusters = None if units[2] is None else np.tile(units[2], model.classes)
    variances = weights * sampling * chances * (1 - chances)
    every = _Rows(chances, weights * chances, weights * hits, weights, variances, frequencies, clusters)
    return every.binned(len(model.weights))


def _variances(rows: Predicted, fitted: np.ndarray) -> np.ndarray:
    """The variance of one response at unit weight: the family's, times Pearson's dispersion."""
    model, eta, family = rows.model, rows.eta[0], rows.model.mean_family
    t = model.to_scale(eta)[0]
    step = 1e-4 * np.maximum(np.abs(t), 1)
    slope = (family.response_mean(family.scale, t + step, model.nuisance) - fitted) / step
    unit = np.nan_to_num(slope**2 / model.loss(eta)[3], posinf=0.0)
    counts = rows.scaled(rows.part.weights.given_counts)
    pearson = model.weights @ np.nan_to_num((model.response - fitted) ** 2 / unit, posinf=0.0)
    return unit * pearson / (len(eta) if counts is None else counts.sum())


def _of_means(
    rows: Predicted, sampling: np.ndarray, frequencies: np.ndarray, clusters: np.ndarray | None
) -> Calibration:
    """Rows are sorted by their risk: their fitted count mostly tells how long they were observed."""
    model, part, weights = rows.model, rows.part, rows.model.weights
    fitted = model.mean(rows.eta[0])
    sizes, is_rate = weights, part.size_as == "divisor"
    # Only a mean that is in proportion to the size at risk has a rate.
    if rows.log_size is not None and model.link == "log" and not model.family.is_truncated:
        sizes, is_rate = sizes * np.exp(rows.log_size), True
    variances = weights * sampling * _variances(rows, fitted)
    every = _Rows(
        rows.risk, weights * fitted, weights * model.response, sizes, variances, frequencies, clusters
    )
    found = every.binned(len(fitted))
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
        found.append(np.array([rows.linear_predictors(beta)[0], fitted, events, plain]))
    sampling, frequencies, clusters = _units(Predicted.of(full, folds), is_sample=False)
    joined = np.concatenate(found, axis=1)
    at_risk = joined[-1] > 0
    eta, fitted, events, plain = joined[:, at_risk]
    units = frequencies[at_risk], None if clusters is None else clusters[at_risk]
    every = _Rows(eta, fitted, events, plain, fitted * sampling[at_risk], *units)
    return every.binned(int(np.count_nonzero(events)))


def rootogram_of(rows: Predicted, is_sample: bool) -> Rootogram | None:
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
    inflation = float(scale * (weights**2 / _units(rows, is_sample)[1]).sum() / weights.sum())
    return Rootogram(
        counts=counts.tolist(),
        observed=(observed[counts] * scale).tolist(),
        expected=(expected * scale).tolist(),
        inflation=None if np.isclose(inflation, 1) else inflation,
    )
