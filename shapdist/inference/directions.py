"""How the information on each player's columns is spread over observations and clusters.

A sandwich estimate of a direction's variance is as good as the number of independent units that carry it. A
level of a factor is one direction, and so is a column of numbers less its mean.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from shapdist.inference.observations import Observations
from shapdist.model.interface import SubsetModel
from shapdist.partitions.pieces import Pieces


@dataclass(frozen=True)
class Directions:
    """Each array has an entry a direction. Its information is the weighted sum of its squares.

    Attributes
    ----------
    columns : how much of a column it stands for: the levels of a factor add up to one less than they are.
    observations, units : the sum of the squared shares of its information that the observations hold, and
        that the clusters hold where there are any. Their reciprocals are effective numbers.
    weighting : its mean sampling weight over that of all rows, both weighted by information.
    curvature : the full model's mean curvature in it over that in all rows. It is 0 where it has no events.
    """

    columns: np.ndarray
    observations: np.ndarray
    units: np.ndarray
    weighting: np.ndarray
    curvature: np.ndarray

    def mean(self, values: np.ndarray) -> float:
        return float(self.columns @ values / self.columns.sum())


class _Squares(NamedTuple):
    """Sums of the columns' weighted, centred squares.

    Attributes
    ----------
    by_unit : by bucket where there are clusters, and else in one.
    squared : the sums of the squares of what each observation holds.
    sampled, sampled_weight : under the sampling weights once more, with the sum of those weights; or None.
    """

    by_unit: np.ndarray
    squared: np.ndarray
    sampled: np.ndarray | None
    sampled_weight: float | None


def _column_totals(piece: Observations) -> tuple[np.ndarray, float]:
    rows = piece.fitted.rows
    total = float(rows.weights.sum())
    return rows.column_means() * total, total


def _squares(means: np.ndarray, piece: Observations) -> _Squares:
    rows, weights, sampling = piece.fitted.rows, piece.fitted.rows.weights, piece.sampling
    if sampling.clusters is None:
        by_unit = rows.centred_squares(weights, means)
    else:
        by_unit = rows.centred_squares(weights, means, piece.units.buckets, piece.count)
    squared = rows.centred_squares(weights / np.sqrt(sampling.weights.frequencies), means, squared=True)[:, 0]
    if sampling.weights.sampling is None:
        return _Squares(by_unit, squared, None, None)
    twice = weights * sampling.weights.sampling
    return _Squares(by_unit, squared, rows.centred_squares(twice, means)[:, 0], float(twice.sum()))


def _of_coefficients(fitted: SubsetModel, pieces: Pieces[Observations], has_clusters: bool) -> np.ndarray:
    """The fields of `Directions` by coefficient, stacked. One without information stands for no column."""
    sums, total = pieces.total(_column_totals)
    means = sums / total
    squares = pieces.total(partial(_squares, means))
    information = squares.by_unit.sum(axis=1)
    weighting = curvature = np.ones(len(information))
    with np.errstate(all="ignore"):
        observations = by_cluster = squares.squared / information**2
        if has_clusters:
            by_cluster = (squares.by_unit * squares.by_unit).sum(axis=1) / information**2
        if squares.sampled is not None:
            weighting = squares.sampled / information * total / squares.sampled_weight
        if not fitted.model.classes:
            curvature = fitted.information.centred_diagonal(means) * total / information
    columns = np.where(fitted.parameters.is_level, 1 - information / total, 1.0) * (information > 0)
    columns[fitted.parameters.is_shrunk] = 0
    shares = np.nan_to_num([observations, by_cluster]).clip(1e-15, 1)
    return np.array([columns, *shares, weighting, curvature])


def directions_of(
    fitted: SubsetModel, pieces: Pieces[Observations], has_clusters: bool
) -> list[Directions | None]:
    """By player, those of its own terms and of its interactions; None for a player that has none."""
    parameters, fields = fitted.parameters, _of_coefficients(fitted, pieces, has_clusters)
    found: list[Directions | None] = []
    for player in range(fitted.players):
        has_player = np.array([player in players for players in parameters.player_sets])
        own = fields[:, has_player[parameters.player_set] & (fields[0] > 0)]
        found.append(Directions(*own) if own[0].sum() > 1e-9 else None)
    return found
