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
# The rest is summed over a sample of the rows, whose error adds at most this share to a variance.
_SAMPLING_ERROR, _LEAST_SAMPLED = 2e-4, 8 * MOST_BUCKETS
_FIT_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Shortcut:
    """The contrasts of a subset's loss from its sums by cell, without a product for each row.

    Attributes
    ----------
    cells : each row's cell. Each bucket is cut into equally many, which are numbered in a row.
    contrasts : what each cell's sum adds to each contrast, as (cells, replicates).
    means : each bucket's mean ``changes`` of the design.
    sampled : the rows that stand for all in what those means leave out.
    """

    cells: np.ndarray
    contrasts: np.ndarray
    means: np.ndarray
    sampled: np.ndarray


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
        if self.shortcut:
            means, sampled = self.shortcut.means, self.shortcut.sampled
            rest = self._rest(means, sampled).scores(fitted, rows.take(sampled), count)
            by_bucket = bucket_scores(fitted, rows, self.buckets, count)
            return (means * np.sqrt(self.design.scales)).T @ by_bucket + rest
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

    def _rest(self, means: np.ndarray, sampled: np.ndarray) -> "ReplicatedUnits":
        """The ``sampled`` rows, whose contrasts estimate what the buckets' ``means`` leave of all rows'."""
        design, buckets = self.design, self.buckets[sampled]
        changes = design.changes[design.patterns[sampled]]
        changes -= means.astype(changes.dtype)[buckets]
        changes *= len(self.buckets) / len(sampled)
        rest = replace(design, patterns=np.arange(len(sampled)), changes=changes)
        return ReplicatedUnits(buckets, design=rest, by_bucket=None)

    def _bucket_means(self, some: np.ndarray, count: int) -> tuple[np.ndarray, float]:
        """The mean changes of ``some`` rows by bucket, and the share of squared contrasts that is left."""
        changes, buckets = self.design.changes[self.design.patterns[some]].astype(float), self.buckets[some]
        sizes = np.bincount(buckets, minlength=count)
        adding = sparse.csr_array((np.ones(len(some)), (buckets, np.arange(len(some)))), (count, len(some)))
        means, squares = adding @ changes / sizes.clip(1)[:, None], np.einsum("pr,pr->r", changes, changes)
        explained = sizes @ np.square(means) @ self.design.scales
        # A bucket that has none of these rows has no mean, and all of its own contrasts are left.
        unseen = float((sizes == 0)[self.buckets].mean())
        return means, unseen + 1 - explained / max(squares @ self.design.scales, 1e-300)

    def for_model(self, fitted: SubsetModel, count: int) -> Self:
        """The units with a `Shortcut` for that model's subsets, where the rows of a bucket nearly agree.

        They do where each replicate was adjusted to known totals. A bucket's mean contrasts then give most of
        a subset's. The rest is summed row by row for the null model and the subsets at both ends of the
        orderings. Any other subset's is that of the mix of those that is nearest to its losses by cell.
        """
        rows = fitted.rows
        if self.by_bucket is not None or len(rows) < _LEAST_ROWS or fitted.players < _LEAST_PLAYERS:
            return self
        shuffled = np.random.default_rng(0).permutation(len(rows))
        means, left = self._bucket_means(shuffled[:_LEAST_SAMPLED], count)
        if left > 1 - _LEAST_EXPLAINED:
            return self
        sampled = np.sort(shuffled[: max(_LEAST_SAMPLED, int(len(rows) * left / _SAMPLING_ERROR))])
        width = MOST_BUCKETS // count
        cells = (self.buckets * width + np.arange(len(rows)) % width).astype(np.uint16)
        ends = fitted.null, fitted.fit(Listed(ends_members(fitted.players)), _FIT_TOLERANCE)
        by_cell = np.concatenate([rows.bucket_sums(fits, cells, count * width).losses for fits in ends])
        rest, some = self._rest(means, sampled), rows.take(sampled)
        missed = np.concatenate([rest._row_by_row(some, fits).losses for fits in ends])
        contrasts = (means * np.sqrt(self.design.scales)).repeat(width, axis=0)
        contrasts += np.linalg.lstsq(by_cell, missed, rcond=1e-9)[0]
        return replace(self, shortcut=Shortcut(cells, contrasts, means, sampled))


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
