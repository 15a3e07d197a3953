"""The dispersion of each subset's own residuals, within and between clusters.

A subset's residuals hold the signal of the players that it omits, so they differ from subset to subset. They
are taken as a linear model with a random intercept for each cluster, whose two variances are estimated by
the method of moments. A subset that fits the clusters' means leaves nothing between them.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapdist.inference.buckets import Buckets
from shapdist.inference.cells import Grid
from shapdist.inference.observations import Observations
from shapdist.inference.residuals import (
    Residuals,
    score_squares,
    square_root,
)
from shapdist.model.interface import BucketSums, SubsetFits, SubsetModel
from shapdist.partitions.pieces import Pieces
from shapdist.partitions.tallies import Tally

_SIGN_STREAM = 6
_MOST_VECTORS = 512
# A subset that leaves less than this much of one cluster has fitted them all.
_LEAST_LEFT = 0.05


@dataclass(frozen=True)
class Dispersion:
    """What one idle column gains by chance in some subsets. Each array has an entry a subset.

    Attributes
    ----------
    pooled : the gain of a column that is independent from row to row.
    within, between : the gain of a column that varies within clusters alone, and between them alone.
    between_columns : how many of the subset's columns count as varying between clusters.
    within_degrees, between_degrees : the degrees of freedom with which the two gains are known.
    """

    pooled: np.ndarray
    within: np.ndarray
    between: np.ndarray
    between_columns: np.ndarray
    within_degrees: np.ndarray
    between_degrees: np.ndarray

    def optimism(self, rank: np.ndarray) -> np.ndarray:
        """How far each subset's deviance falls below the population's by chance."""
        return self.within * rank + (self.between - self.within) * self.between_columns


class Clusters:
    """The clusters of one model's rows, under its weights scaled to mean 1.

    Attributes
    ----------
    sizes : each bucket's weight.
    vectors, gram : vectors whose outer products add up to those of the clusters' sums of the columns, and
        the columns' Gram matrix.
    """

    def __init__(self, fitted: SubsetModel, observations: Pieces[Observations], buckets: Buckets) -> None:
        count = buckets.count
        by_cluster, sizes, sampled, squared_weights, rows = observations.total(_cluster_sums)
        unit = sizes.sum() / rows
        totals, bucket_sums, members = by_cluster.sums
        totals, bucket_of = totals / unit, (bucket_sums / np.maximum(members, 1)).astype(np.intp)
        self.count = int(np.count_nonzero(totals))
        self.weight, self.sizes = float(rows), sizes / unit
        self.inverse_sizes = np.divide(1, self.sizes, out=np.zeros(count), where=self.sizes > 0)

        # What the two variances add to the buckets' squared sums over their sizes, and to the rows' squares.
        mean_size = self.weight / self.count
        squares = np.bincount(bucket_of, totals * totals, count) * self.inverse_sizes / mean_size
        self.between_multiple, self.unevenness = squares.sum(), _squared_variation(squares[self.sizes > 0])
        self.within_multiple = sampled @ self.inverse_sizes * self.weight / sampled.sum()
        self.row_share = float(squared_weights / unit**2 / self.weight / mean_size)

        # Clusters that share a vector take random signs, so that their products cancel on average.
        rng = np.random.default_rng([buckets.seed, _SIGN_STREAM])
        signs, places = rng.choice([-1.0, 1.0], len(totals)), np.cumsum(totals > 0) - 1
        width = min(self.count, _MOST_VECTORS if len(fitted.coefficients) > _MOST_VECTORS // 8 else count)
        sums = observations.total(partial(_signed_column_sums, signs / unit, places % width, width))
        self.vectors = square_root(sums.T) / np.sqrt(mean_size)
        self.gram = fitted.gram()


def _cluster_sums(piece: Observations) -> tuple[Tally, np.ndarray, np.ndarray, float, int]:
    """By cluster, its weight, the sum of its rows' buckets and their number; by bucket, the weight without
    and with the sampling weights once more; the observations' squared weights; and the number of rows.
    """
    codes, units, own, weights = (
        piece.sampling.clusters,
        piece.units,
        piece.sampling.weights,
        piece.fitted.rows.weights,
    )
    assert codes is not None
    by_cluster = [np.bincount(codes, values) for values in (units.spread(weights), units.buckets, None)]
    sizes = np.bincount(units.buckets, weights, piece.count)
    sampled = (
        sizes if own.sampling is None else np.bincount(units.buckets, weights * own.sampling, piece.count)
    )
    return Tally(np.array(by_cluster)), sizes, sampled, weights @ own.per_observation(weights), len(weights)


def _signed_column_sums(
    factors: np.ndarray, places: np.ndarray, width: int, piece: Observations
) -> np.ndarray:
    """The weighted columns, times their cluster's factor, summed by their cluster's place."""
    rows, codes = piece.fitted.rows, piece.sampling.clusters
    return rows.column_sums((piece.units.spread(rows.weights) * factors[codes])[None], places[codes], width)


def _bucket_sums(fits: SubsetFits, piece: Observations) -> BucketSums:
    has_clusters = piece.sampling.clusters is not None
    return piece.units.sums(piece.unit_rows, fits, piece.count, with_scores=has_clusters)


def _squared_variation(values: np.ndarray) -> float:
    return float(values.var() / values.mean() ** 2)


class Dispersions:
    """Sums fitted subsets' losses and scores by bucket, and estimates their dispersions from those."""

    def __init__(
        self,
        fitted: SubsetModel,
        observations: Pieces[Observations],
        has_clusters: bool,
        residuals: Residuals,
        grid: Grid | None,
        buckets: Buckets,
    ) -> None:
        self._fitted, self._observations, self._residuals, self._grid = fitted, observations, residuals, grid
        self.clusters = Clusters(fitted, observations, buckets) if has_clusters else None
        self.full = self.sums_of(fitted.full)

    def sums_of(self, fits: SubsetFits) -> BucketSums:
        return self._observations.total(partial(_bucket_sums, fits))

    def _mean_squares(self, sums: BucketSums) -> np.ndarray:
        """Each subset's squared residuals over its curvature, with nothing added for the fit."""
        if self._fitted.model.classes:
            return np.full(sums.squares.shape, self._residuals.dispersion)
        with np.errstate(all="ignore"):
            ratios = sums.squares / sums.curvature / (self.full.squares / self.full.curvature)[0]
        return self._residuals.dispersion * np.nan_to_num(ratios, nan=1.0, posinf=1.0).clip(0)

    def of(self, fits: SubsetFits, sums: BucketSums) -> Dispersion:
        """``sums`` are the `sums_of` those fits."""
        fitted, rows, rank = self._fitted, self._residuals.count, fits.rank
        shrunk = 0.0 if fits.is_null else fitted.shrunk_degrees(fits.members)
        degrees = np.maximum(rows - rank / fitted.model.equation_count - shrunk, 1.0)
        pooled = self._mean_squares(sums)
        within = pooled * rows / degrees
        if self._grid:
            within, degrees = (
                np.full(rank.shape, value) for value in (self._grid.dispersion, self._grid.degrees)
            )
        found = Dispersion(within, within, within, np.zeros(rank.shape), degrees, degrees)
        return self._split(found, sums, fits) if self.clusters else found

    def _split(self, whole: Dispersion, sums: BucketSums, fits: SubsetFits) -> Dispersion:
        """Solve for the two variances, from the buckets' squared sums and the rows' squares."""
        fitted, clusters, residuals = self._fitted, self.clusters, self._residuals
        assert clusters
        columns = clusters.gram.quadratic_forms(fits.members, clusters.vectors, fits.is_null)[0].sum(axis=-1)
        left = 1 - columns / clusters.count
        is_fitted = left * clusters.count < _LEAST_LEFT
        left, kept = np.where(is_fitted, 1.0, left), whole.within_degrees / residuals.count
        pooled = self._mean_squares(sums)
        with np.errstate(all="ignore"):
            # The buckets' squares are put on the scale of ``pooled``, which divides by the curvature.
            squares = residuals.squares * sums.squares / self.full.squares[0]
            between = score_squares(sums.scores, axis=1) @ clusters.inverse_sizes
            between *= pooled * clusters.weight / squares / left
            excess = (between - clusters.within_multiple * whole.within) / (
                clusters.between_multiple - clusters.within_multiple * left * clusters.row_share / kept
            )
        # Clusters of one row each leave the two variances the same thing.
        is_telling = (
            ~is_fitted & (clusters.count < 0.98 * residuals.count) & (excess > 0) & np.isfinite(excess)
        )
        excess = np.where(is_telling, np.minimum(excess, pooled / (left * clusters.row_share)), 0.0)
        within = whole.within - excess * left * clusters.row_share / kept
        share = excess / np.maximum(within + excess, 1e-300)
        degrees = left * np.count_nonzero(clusters.sizes) / (1 + share * share * clusters.unevenness)
        return replace(
            whole,
            within=within.clip(0),
            between=within + excess,
            between_columns=columns * fitted.model.equation_count,
            between_degrees=np.where(is_fitted, whole.within_degrees, np.maximum(degrees, 1.0)),
        )
