"""What the bootstrap resamples: rows or clusters, summed into seeded buckets.

Resampling a few thousand buckets gives the same spread as resampling the rows, at a cost that does not grow
with them.
"""

import threading
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np

from shapdist.chunks import chunks
from shapdist.data.sample import Sample
from shapdist.families.weights import Weights
from shapdist.inference.residuals import bucket_scores
from shapdist.model.interface import BucketSums, Rows, SubsetFits, SubsetModel, Vectors

MOST_BUCKETS = 2048
_BUCKET_STREAM, _DRAW_STREAM = 2, 3
_DRAWING, _MOST_DRAWN_TWICE = threading.Lock(), 2**22


@dataclass(frozen=True)
class Sampling:
    """How the rows were observed.

    Attributes
    ----------
    weights : their frequencies and sampling weights. The precision is in the model's own weights.
    clusters : the codes of the rows that belong together: a cluster's, or those stacked from one row.
    """

    weights: Weights
    clusters: np.ndarray | None

    @classmethod
    def of(cls, sample: Sample) -> "Sampling":
        clusters = sample.cluster if sample.cluster is not None else sample.stacked_from
        return cls(replace(sample.weights, precision=None), clusters)


@dataclass(frozen=True)
class ResamplingUnits:
    """What the bootstrap puts in buckets: a model's rows, of which one with a frequency may be several.

    Attributes
    ----------
    rows : each unit's row; None where the units are the rows.
    shares : by how much of its row's weight a unit's weight changes when its bucket is drawn once more.
        For a unit of f observations that is the root of f, which gives it the variance of f rows.
    """

    buckets: np.ndarray
    rows: np.ndarray | None = None
    shares: np.ndarray | None = None

    def of_rows(self, rows: np.ndarray | None, total: int) -> "ResamplingUnits":
        """The units of some of the ``total`` rows, which are renumbered."""
        if rows is None:
            return self
        if self.rows is None:
            return ResamplingUnits(
                self.buckets[rows], None, None if self.shares is None else self.shares[rows]
            )
        assert self.shares is not None
        place = np.full(total, -1)
        place[rows] = np.arange(len(rows))
        kept = place[self.rows] >= 0
        return ResamplingUnits(self.buckets[kept], place[self.rows][kept], self.shares[kept])

    def spread(self, by_row: np.ndarray) -> np.ndarray:
        """Each unit's share of a quantity of its row."""
        values = by_row if self.rows is None else by_row[self.rows]
        return values if self.shares is None else values * self.shares

    def totals(self, by_row: np.ndarray, count: int) -> np.ndarray:
        values, totals = self.spread(by_row), np.zeros(count)
        for units in chunks(len(values)):
            totals += np.bincount(self.buckets[units], values[units], count)
        return totals

    def sums(self, rows: Rows, fits: SubsetFits, count: int, with_scores: bool = False) -> BucketSums:
        """The subsets' sums over ``rows``, of which each unit has one."""
        return rows.bucket_sums(fits, self.buckets, count, with_scores)

    def scores(self, fitted: SubsetModel, rows: Rows, count: int) -> Vectors:
        """Likewise the full model's scores, as (buckets, coefficients)."""
        return bucket_scores(fitted, rows, self.buckets, count)

    def for_model(self, fitted: SubsetModel, count: int) -> "ResamplingUnits":
        """The units, with anything that speeds up the `sums` of that model's subsets."""
        return self


# Kept apart from the games, so that hundreds of segments do not each hold their own.
@lru_cache(maxsize=2)
def seeded_draws(count: int, replicates: int, seed: int, normal: bool) -> np.ndarray:
    """The `Buckets.extra_draws` of so many buckets. More replicates leave the first ones as they are."""
    rng = np.random.default_rng([seed, _DRAW_STREAM])
    extra = np.empty((replicates, count), np.float32)
    for chunk in chunks(replicates, 16):
        some = extra[chunk]
        if normal:
            some[:] = rng.normal(size=some.shape)
            continue
        draws = rng.integers(count, size=some.shape) + count * np.arange(len(some))[:, None]
        some[:] = np.bincount(draws.reshape(-1), minlength=some.size).reshape(some.shape) - 1
    extra.flags.writeable = False
    return extra


@dataclass(frozen=True)
class Buckets:
    """The buckets of one sample, which all its models share.

    Attributes
    ----------
    normal : whether a replicate weighs them by normal numbers, as the cells of a fixed grid need, in place of
        drawing them with replacement.
    lost_degrees : what a survey's design adds to the reciprocal of a variance's degrees of freedom.
    step : the share of a replicate's change at which a measure is evaluated, to be scaled back up.
    """

    units: ResamplingUnits
    count: int
    replicates: int
    seed: int
    normal: bool = False
    lost_degrees: float = 0.0
    step: ClassVar[float] = 1.0

    @property
    def extra_draws(self) -> np.ndarray:
        """How many times more than once each replicate draws each bucket: (replicates, buckets)."""
        # Else each thread that asks at first would draw its own copy, of up to 0.8 GB.
        with _DRAWING if self.count * self.replicates > _MOST_DRAWN_TWICE else nullcontext():
            return self._drawn()

    def _drawn(self) -> np.ndarray:
        return seeded_draws(self.count, self.replicates, self.seed, self.normal)

    def _centred(self, totals: np.ndarray) -> tuple[np.ndarray, float]:
        """A sum's parts less their mean, and the factor for the share of the spread that this takes off."""
        return totals - totals.mean(axis=-1, keepdims=True), np.sqrt(self.count / max(self.count - 1, 1))

    def contrasts(self, totals: Vectors) -> Vectors:
        """From the parts of a sum that is 0, (..., buckets), to terms whose squares sum to its variance."""
        return totals

    def resampled(self, totals: np.ndarray) -> np.ndarray:
        """From a sum's parts, (..., buckets), to its change in each replicate, (..., replicates)."""
        # A replicate keeps the number of buckets, so the mean can go, which lets single precision do.
        centred, factor = self._centred(totals)
        unit = float(max(centred.max(), -centred.min())) or 1.0
        single = np.empty(centred.shape, np.float32)
        np.multiply(centred, factor / unit, out=single, casting="unsafe")
        flat = single.reshape(-1, self.count) @ self.extra_draws.T
        return flat.reshape(*totals.shape[:-1], -1).astype(float) * unit


def _assign(rng: np.random.Generator, count: int) -> tuple[np.ndarray, int]:
    """A bucket for each of ``count`` units or clusters, and the number of buckets."""
    if count <= MOST_BUCKETS:
        return np.arange(count, dtype=np.uint16), count
    if count < 50 * MOST_BUCKETS:
        return (rng.permutation(count) % MOST_BUCKETS).astype(np.uint16), MOST_BUCKETS
    return rng.integers(MOST_BUCKETS, size=count, dtype=np.uint16), MOST_BUCKETS


def buckets_of_clusters(sizes: np.ndarray, seed: int) -> tuple[np.ndarray, int]:
    """From each cluster's number of rows, which may be 0, to its bucket; and the number of buckets."""
    buckets, count = _assign(np.random.default_rng([seed, _BUCKET_STREAM]), int(np.count_nonzero(sizes)))
    return buckets[np.cumsum(sizes > 0) - 1], count


def cut_up(frequency: np.ndarray, total: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the shares of units, where a row that holds much of the ``total`` frequency is several."""
    cuts = np.ceil(np.minimum(frequency, 4 * MOST_BUCKETS * frequency / total)).astype(np.intp)
    rows = np.repeat(np.arange(len(frequency)), cuts)
    return rows, (1 / np.sqrt(frequency * cuts))[rows]


def buckets_of(sample: Sample, replicates: int, seed: int) -> Buckets:
    rng = np.random.default_rng([seed, _BUCKET_STREAM])
    if (clusters := Sampling.of(sample).clusters) is not None:
        buckets, count = buckets_of_clusters(np.bincount(clusters), seed)
        shares = None
        if sample.cluster is None and sample.weights.frequency is not None:
            shares = 1 / np.sqrt(sample.weights.frequency)
        units = ResamplingUnits(buckets[clusters], None, shares)
        return Buckets(units, count, replicates, seed)
    if sample.weights.frequency is None:
        buckets, count = _assign(rng, sample.rows)
        return Buckets(ResamplingUnits(buckets), count, replicates, seed)
    rows, shares = cut_up(sample.weights.frequency, sample.weights.observations)
    buckets, count = _assign(rng, len(rows))
    return Buckets(ResamplingUnits(buckets, rows, shares), count, replicates, seed)
