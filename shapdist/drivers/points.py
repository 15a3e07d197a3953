"""What the diagnostic plots draw, at a size that does not grow with the data."""

from typing import Literal

import numpy as np
from scipy import special

from shapdist.chunks import chunks, summed
from shapdist.data.sample import Sample
from shapdist.drivers.estimates import significant
from shapdist.drivers.residuals import Influence, surrogate_residuals, unit_residuals
from shapdist.model.predicted import Predicted
from shapdist.schema.diagnostics import Count, HeatMap, Points

MOST_POINTS = 1_500
_POINTS_AN_EXTREME, _BINS = 50, 15
_POINTS_STREAM = 14
_MOST_SORTED = 2**15


def positions_of(sample: Sample) -> np.ndarray:
    """Each row's position in the data, before any row was left out."""
    return np.arange(sample.rows) if sample.position is None else sample.position


def _digits(values: np.ndarray) -> int:
    """The significant digits that tell the values apart, also where they lie close together far from 0."""
    size, spread = np.fmax.reduce(np.abs(values)), np.fmax.reduce(values) - np.fmin.reduce(values)
    return 3 + int(np.log10(max(size / spread, 1))) if 0 < spread < np.inf else 3


def _least(sign: int, values: np.ndarray, count: int) -> np.ndarray:
    """The rows of the ``count`` least values, or with a negative ``sign`` of the greatest."""
    spaced = sign * values[:: len(values) // _MOST_SORTED + 1]
    # The least of some rows bound those of all, which leaves few to sort.
    bound = sign * np.partition(spaced, count)[count]
    rows = np.flatnonzero(~(values > bound if sign > 0 else values < bound))
    return rows[np.argpartition(sign * values[rows], count)[:count]]


def _ranks(values: np.ndarray, counts: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The middle rank of each row that is ``shown``, among rows that have so many observations each.

    Shown rows of one value spread evenly over the ranks of all rows that have it.
    """
    edges, edge_of = np.unique(values[shown], return_inverse=True)

    def tally(rows: slice) -> np.ndarray:
        places = np.searchsorted(edges, values[rows])
        is_tied = edges[np.minimum(places, len(edges) - 1)] == values[rows]
        return np.bincount(2 * places + is_tied, counts[rows], 2 * len(edges) + 1)

    totals = summed(tally, list(chunks(len(values))))
    below, tied = np.cumsum(totals)[:-1:2], totals[1::2]
    order, ranks = np.argsort(edge_of), np.empty(len(shown))
    edge_of, own = edge_of[order], counts[shown][order]
    of_edge = np.bincount(edge_of, own)
    within = np.cumsum(own) - own / 2 - (np.cumsum(of_edge) - of_edge)[edge_of]
    ranks[order] = below[edge_of] + within * (tied / np.where(of_edge > 0, of_edge, 1))[edge_of]
    return ranks


def _points(
    kind: Literal["deviance", "held_out", "surrogate"],
    rows: Predicted,
    columns: dict[str, np.ndarray],
    ranked: str,
    most: int,
    seed: int,
) -> Points:
    """The ``columns`` in a random sample of ``most`` rows and in the rows of each column's extremes.

    A point's quantile is that of its rank among all rows, by the column ``ranked``.
    """
    sample, count = rows.part.sample, len(columns[ranked])
    shown, known = np.arange(count), np.isfinite(columns[ranked])
    if count > most:
        picks = [np.random.default_rng([seed, _POINTS_STREAM]).choice(count, most, replace=False)]
        few = most // _POINTS_AN_EXTREME + 1
        for name, values in columns.items():
            picks += [
                _least(sign, values, few) for sign in ((-1,) if name in ("leverage", "cook") else (-1, 1))
            ]
        shown = np.unique(np.concatenate(picks))
    counts = known if (frequency := rows.scaled(sample.weights.frequency)) is None else known * frequency
    found = {name: values[shown] for name, values in columns.items()}
    quantile = special.logit if kind == "surrogate" else special.ndtri
    found["quantile"] = np.where(
        known[shown], quantile(_ranks(columns[ranked], counts, shown) / counts.sum()), np.nan
    )
    positions = rows.take(positions_of(sample))[shown].tolist()
    rounded = {name: significant(values, 1 + _digits(values)) for name, values in found.items()}
    return Points.model_validate({"kind": kind, "rows": count, "row": positions} | rounded)


def residual_points(rows: Predicted, influence: Influence, most: int, seed: int) -> Points:
    """The points of deviance residuals and influence, for a model of one linear predictor."""
    columns = {name: values for name, values in vars(influence).items() if name != "pearson"}
    return _points("deviance", rows, columns, "studentized", most, seed)


def held_out_points(rows: Predicted, dispersion: float, most: int, seed: int) -> Points:
    """The points of the test rows' residuals. These are only standardized, as they have no influence."""
    model, frequency = rows.model, rows.scaled(rows.part.sample.weights.frequency)
    roots = np.sqrt(model.weights if frequency is None else model.weights / frequency)
    residual = roots * unit_residuals(model, rows.eta[0])[0]
    columns = {"fitted": model.mean(rows.eta[0]), "residual": residual}
    columns["standardized"] = residual / np.sqrt(dispersion)
    return _points("held_out", rows, columns, "standardized", most, seed)


def surrogate_points(rows: Predicted, most: int, seed: int) -> Points:
    """The points of an ordered model's surrogate residuals, against its linear predictor."""
    # A row at a limit of separation has no place on the axis.
    eta = np.where(np.abs(rows.eta[0]) > 1e3, np.nan, rows.eta[0])
    columns = {"fitted": eta, "residual": surrogate_residuals(rows, seed)}
    return _points("surrogate", rows, columns, "residual", most, seed)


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


def heat_map(rows: Predicted, scale: float = 1.0) -> HeatMap:
    """The number of rows in each bin of the observed and of the predicted response.

    Where the rows are a sample, each stands for ``scale`` rows.
    """
    (down, observed), (across, predicted) = (
        _bins(rows.model.response),
        _bins(rows.model.mean(rows.eta[0])),
    )
    counts = np.bincount(
        down * len(predicted) + across,
        rows.scaled(rows.part.weights.given_counts),
        len(observed) * len(predicted),
    )
    counts = counts if scale == 1 else np.rint(counts * scale).astype(np.int64)
    cells: list[list[Count]] = [list(row) for row in counts.reshape(len(observed), -1).tolist()]
    return HeatMap(observed=observed, predicted=predicted, counts=cells)
