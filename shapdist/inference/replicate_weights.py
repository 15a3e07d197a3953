"""Replicates from a survey's own replicate weights.

Each of its R replicates changes a sum by a contrast, and the squared contrasts add up to the sum's variance.
Their shape says nothing, least of all a jackknife's, and R is too few for a quantile. So they take the place
of the buckets, and are mixed with normal numbers into replicates that have exactly that variance.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import sparse

from shapdist.attribution.steps import ends_members
from shapdist.chunks import chunks
from shapdist.data.design import ReplicateWeights
from shapdist.inference.buckets import MOST_BUCKETS, Buckets, ResamplingUnits
from shapdist.inference.residuals import bucket_scores
from shapdist.model.interface import BucketSums, Rows, SubsetFits, SubsetModel
from shapdist.model.subsets import Listed

_MIXING_STREAM = 11
# Rows that each have a bucket of their own are summed in blocks of about so many cells.
_BLOCK_CELLS, _MOST_ROWS = 2**20, 2**15
# Fewer rows or players than this leave a `Shortcut` nothing to save.
_LEAST_ROWS, _LEAST_PLAYERS = 4 * MOST_BUCKETS, 5
# It is taken only where the buckets' means hold this share of the rows' squared contrasts.
_LEAST_EXPLAINED = 0.5
_FIT_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Shortcut:
    """The contrasts of a subset's loss from its sums by cell, without a product for each row.

    Attributes
    ----------
    cells : each row's cell. Each bucket is cut into equally many, which are numbered in a row.
    contrasts : what each cell's sum adds to each contrast, as (cells, replicates).
    """

    cells: np.ndarray
    contrasts: np.ndarray


@dataclass(frozen=True, kw_only=True)
class ReplicatedUnits(ResamplingUnits):
    """Rows whose sums are by replicate weight. Their buckets still hold the clusters.

    Attributes
    ----------
    by_bucket : the design's contrasts as (buckets, replicates), if all rows of each bucket have the same.
    """

    design: ReplicateWeights
    by_bucket: np.ndarray | None
    shortcut: Shortcut | None = None

    def of_rows(self, rows: np.ndarray | None, total: int) -> Self:
        if rows is None:
            return self
        return replace(self, buckets=self.buckets[rows], design=self.design.take(rows), shortcut=None)

    def _blocks(self, cells_a_row: int) -> list[slice]:
        size = _BLOCK_CELLS // max(cells_a_row, len(self.design.scales))
        return list(chunks(len(self.buckets), min(max(size, 256), _MOST_ROWS)))

    def totals(self, by_row: np.ndarray, count: int) -> np.ndarray:
        if self.by_bucket is not None:
            return super().totals(by_row, count) @ self.by_bucket
        return np.sum([self.design.contrasts_of(by_row[block], block) for block in self._blocks(1)], axis=0)

    def scores(self, fitted: SubsetModel, rows: Rows, count: int) -> np.ndarray:
        """The contrasts of the full model's scores, as (replicates, coefficients)."""
        if self.by_bucket is not None:
            return self.by_bucket.T @ bucket_scores(fitted, rows, self.buckets, count)
        found = np.zeros((len(fitted.coefficients), len(self.design.scales)))
        for block in self._blocks(len(found)):
            some = rows.take(block)
            by_row = bucket_scores(fitted, some, np.arange(len(some), dtype=np.uint16), len(some))
            found += by_row.T @ self.design.contrasts(block)
        return found.T

    def sums(self, rows: Rows, fits: SubsetFits, count: int, with_scores: bool = False) -> BucketSums:
        """As ``rows.bucket_sums``, but the losses are contrasts: (subsets, replicates)."""
        if self.by_bucket is not None:
            sums = rows.bucket_sums(fits, self.buckets, count, with_scores)
            return sums._replace(losses=sums.losses @ self.by_bucket)
        if self.shortcut:
            cells = len(self.shortcut.contrasts)
            sums = rows.bucket_sums(fits, self.shortcut.cells, cells, with_scores)
            scores = sums.scores.reshape(*sums.scores.shape[:2], count, cells // count).sum(axis=-1)
            return sums._replace(losses=sums.losses @ self.shortcut.contrasts, scores=scores)
        sums = self._row_by_row(rows, fits)
        return (
            sums._replace(scores=rows.bucket_sums(fits, self.buckets, count, True).scores)
            if with_scores
            else sums
        )

    def _row_by_row(self, rows: Rows, fits: SubsetFits) -> BucketSums:
        subsets = len(fits.members)
        losses, (squares, curvature) = np.zeros((subsets, len(self.design.scales))), np.zeros((2, subsets))
        for block in self._blocks(subsets):
            some = rows.take(block)
            sums = some.bucket_sums(fits, np.arange(len(some), dtype=np.uint16), len(some))
            losses += self.design.contrasts_of(sums.losses, block)
            squares, curvature = squares + sums.squares, curvature + sums.curvature
        return BucketSums(losses, np.empty((subsets, 0, 0)), squares, curvature)

    def for_model(self, fitted: SubsetModel, count: int) -> Self:
        """The units with a `Shortcut` for that model's subsets, where the rows of a bucket nearly agree.

        They do where each replicate was adjusted to known totals. A bucket's mean contrasts then give most of
        a subset's. The rest is found exactly for the null model and the subsets at both ends of the
        orderings. Any other subset's is that of the mix of those that is nearest to its losses by cell.
        """
        rows, buckets, design = fitted.rows, self.buckets, self.design
        if self.by_bucket is not None or len(rows) < _LEAST_ROWS or fitted.players < _LEAST_PLAYERS:
            return self
        some = np.random.default_rng(0).choice(len(rows), min(len(rows), 8 * MOST_BUCKETS), replace=False)
        contrasts, sizes = design.contrasts(some), np.bincount(buckets[some], minlength=count)
        adding = sparse.csr_array(
            (np.ones(len(some)), (buckets[some], np.arange(len(some)))), (count, len(some))
        )
        means = adding @ contrasts / sizes.clip(1)[:, None]
        if sizes @ np.square(means).sum(axis=1) < _LEAST_EXPLAINED * np.square(contrasts).sum():
            return self
        width = MOST_BUCKETS // count
        cells = (buckets * width + np.arange(len(rows)) % width).astype(np.uint16)
        ends = fitted.null, fitted.fit(Listed(ends_members(fitted.players)), _FIT_TOLERANCE)
        by_cell = np.concatenate([rows.bucket_sums(fits, cells, count * width).losses for fits in ends])
        exact = np.concatenate([self._row_by_row(rows, fits).losses for fits in ends])
        means = means.repeat(width, axis=0)
        means += np.linalg.lstsq(by_cell, exact - by_cell @ means, rcond=1e-9)[0]
        return replace(self, shortcut=Shortcut(cells, means))


@lru_cache(maxsize=2)
def _mixing(given: int, replicates: int, seed: int) -> np.ndarray:
    """Normal numbers, (replicates, given), with means of 0 and, given room, exactly no covariances."""
    draws = np.random.default_rng([seed, _MIXING_STREAM]).normal(size=(replicates, given))
    draws -= draws.mean(axis=0)
    if replicates > given:
        left, _, right = np.linalg.svd(draws, full_matrices=False)
        draws = left @ right * np.sqrt(replicates - 1)
    draws.flags.writeable = False
    return draws


@dataclass(frozen=True)
class ReplicatedBuckets(Buckets):
    """The buckets of `ReplicatedUnits`, whose sums are contrasts already."""

    # A replicate's weights may be far from any that the survey has given, and even negative.
    step = 1e-3

    def resampled(self, totals: np.ndarray) -> np.ndarray:
        return totals @ _mixing(totals.shape[-1], self.replicates, self.seed).T


def replicated(design: ReplicateWeights, plain: Buckets) -> ReplicatedBuckets:
    """The ``plain`` buckets of a sample's rows or clusters, under its replicate weights."""
    buckets, rows = plain.units.buckets, np.zeros(plain.count, np.intp)
    rows[buckets] = np.arange(len(buckets))
    is_alike = np.array_equal(design.patterns[rows][buckets], design.patterns)
    by_bucket = design.contrasts(rows).astype(float) if is_alike else None
    units = ReplicatedUnits(buckets, design=design, by_bucket=by_bucket)
    return ReplicatedBuckets(units, plain.count, plain.replicates, plain.seed)
