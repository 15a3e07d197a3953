"""What the diagnostic plots draw, at a size that does not grow with the data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from shapdist.data.sample import Sample
from shapdist.drivers.estimates import significant
from shapdist.drivers.fit import Fit
from shapdist.drivers.residuals import Influence, surrogate_residuals

MOST_POINTS = 1_500
_POINTS_AN_EXTREME, _BINS = 50, 15
_POINTS_STREAM = 14


def positions_of(sample: Sample) -> np.ndarray:
    return np.arange(sample.rows) if sample.position is None else sample.position


def _digits(values: np.ndarray) -> int:
    """Enough to tell apart values that lie close together, far from 0."""
    size, spread = np.fmax.reduce(np.abs(values)), np.fmax.reduce(values) - np.fmin.reduce(values)
    return 3 + int(np.log10(max(size / spread, 1))) if 0 < spread < np.inf else 3


def _points(
    sample: Sample, columns: dict[str, np.ndarray], ranked: str, quantile: Callable, most: int, seed: int
) -> dict[str, Any]:
    """A random sample and each column's extremes. Quantiles are those of the ranks among all rows."""
    shown, known = np.arange(sample.rows), np.isfinite(columns[ranked])
    if sample.rows > most:
        picks = [np.random.default_rng([seed, _POINTS_STREAM]).choice(sample.rows, most, replace=False)]
        few = most // _POINTS_AN_EXTREME + 1
        for name, values in columns.items():
            for sign in (-1,) if name in ("leverage", "cook") else (-1, 1):
                picks.append(np.argpartition(sign * values, few)[:few])
        shown = np.unique(np.concatenate(picks))
    counts = known if sample.frequency is None else known * sample.frequency
    order, ranks = np.argsort(columns[ranked]), np.empty(sample.rows)
    ranks[order] = np.cumsum(counts[order]) - counts[order] / 2
    found = {name: values[shown] for name, values in columns.items()}
    found["quantile"] = np.where(known[shown], quantile(ranks[shown] / counts.sum()), np.nan)
    rounded = {name: significant(values, 1 + _digits(values)) for name, values in found.items()}
    return {"rows": sample.rows, "row": positions_of(sample)[shown].tolist()} | rounded


def residual_points(fit: Fit, rows: Influence, most: int, seed: int) -> dict[str, Any]:
    columns = {name: values for name, values in vars(rows).items() if name != "pearson"}
    return {"kind": "deviance"} | _points(fit.part.sample, columns, "studentized", special.ndtri, most, seed)


def surrogate_points(fit: Fit, most: int, seed: int) -> dict[str, Any]:
    eta = fit.full.predictors()[0]
    # A row at a limit of separation has no place on the axis.
    eta[np.abs(eta) > 1e3] = np.nan
    columns = {"fitted": eta, "residual": surrogate_residuals(fit.full, seed)}
    return {"kind": "surrogate"} | _points(fit.part.sample, columns, "residual", special.logit, most, seed)


def _bins(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each value's bin, and the bins' labels. The outer bins are open, so that a long tail takes only one."""
    distinct = np.unique(values)
    if len(distinct) <= _BINS:
        return np.searchsorted(distinct, values), [f"{v:.{_digits(distinct) + 3}g}" for v in distinct]
    low, high = np.quantile(values, [0.002, 0.998])
    if low == high:
        low, high = distinct[[0, -1]]
    power = 10 ** np.floor(np.log10((high - low) / _BINS))
    step = power * next(size for size in (1, 2, 5, 10, 20) if size * power * _BINS >= high - low)
    step = max(step, 1) if np.array_equal(distinct, np.rint(distinct)) else step
    edges = step * np.arange(np.floor(low / step) + 1, max(np.ceil(high / step), np.floor(low / step) + 2))
    texts = [f"{edge:,.{max(0, -int(np.floor(np.log10(step))))}f}" for edge in edges + 0.0]
    inner = [f"{texts[index]} to <{texts[index + 1]}" for index in range(len(texts) - 1)]
    return np.searchsorted(edges, values, "right"), [f"<{texts[0]}", *inner, f"≥{texts[-1]}"]


def heat_map(fit: Fit, fitted: np.ndarray) -> dict[str, Any]:
    """Observed against predicted numbers."""
    (down, observed), (across, predicted) = _bins(fit.model.response), _bins(fitted)
    counts = np.bincount(down * len(predicted) + across, fit.part.counts, len(observed) * len(predicted))
    return {
        "observed": observed,
        "predicted": predicted,
        "counts": counts.reshape(len(observed), -1).tolist(),
    }
