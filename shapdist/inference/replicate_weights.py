"""Replicates from a survey's own replicate weights.

Each of its R replicates changes a sum by a contrast, and the squared contrasts add up to the sum's variance.
Their shape says nothing, least of all a jackknife's, and R is too few for a quantile. So they take the place
of the buckets, and are mixed with normal numbers into replicates that have exactly that variance.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from shapdist.chunks import chunks
from shapdist.data.design import ReplicateWeights
from shapdist.inference.buckets import Buckets, ResamplingUnits
from shapdist.inference.residuals import bucket_scores
from shapdist.model.interface import Rows, SubsetFits, SubsetModel

_MIXING_STREAM = 11
# Rows that each have a bucket of their own are summed in blocks of about so many cells.
_BLOCK_CELLS, _MOST_ROWS = 2**20, 2**15


@dataclass(frozen=True, kw_only=True)
class ReplicatedUnits(ResamplingUnits):
    """Rows whose sums are by replicate weight. Their buckets still hold the clusters.

    Attributes
    ----------
    by_bucket : the design's contrasts as (buckets, replicates), if all rows of each bucket have the same.
    """

    design: ReplicateWeights
    by_bucket: np.ndarray | None

    def of_rows(self, rows: np.ndarray | None, total: int) -> Self:
        return (
            self if rows is None else replace(self, buckets=self.buckets[rows], design=self.design.take(rows))
        )

    def totals(self, by_row: np.ndarray, count: int) -> np.ndarray:
        if self.by_bucket is not None:
            return super().totals(by_row, count) @ self.by_bucket
        return np.sum([by_row[block] @ self.design.contrasts(block) for block in self._blocks(1)], axis=0)

    def _blocks(self, cells_a_row: int) -> list[slice]:
        size = _BLOCK_CELLS // max(cells_a_row, len(self.design.scales))
        return list(chunks(len(self.buckets), min(max(size, 256), _MOST_ROWS)))

    def losses(self, rows: Rows, fits: SubsetFits, by_bucket: np.ndarray) -> np.ndarray:
        """The contrasts of the subsets' losses, (subsets, replicates), from those by bucket where it can."""
        if self.by_bucket is not None:
            return by_bucket @ self.by_bucket
        found = np.zeros((len(fits.members), len(self.design.scales)))
        for block in self._blocks(len(found)):
            some = rows.take(block)
            by_row = some.bucket_sums(fits, np.arange(len(some), dtype=np.uint16), len(some)).losses
            found += by_row @ self.design.contrasts(block)
        return found

    def scores(self, fitted: SubsetModel, rows: Rows, count: int) -> np.ndarray:
        """The contrasts of the full model's scores, as (replicates, coefficients)."""
        if self.by_bucket is not None:
            return self.by_bucket.T @ bucket_scores(fitted, rows, self.buckets, count)
        found = np.zeros((len(self.design.scales), len(fitted.coefficients)))
        for block in self._blocks(len(fitted.coefficients)):
            some = rows.take(block)
            by_row = bucket_scores(fitted, some, np.arange(len(some), dtype=np.uint16), len(some))
            found += self.design.contrasts(block).T @ by_row
        return found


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
