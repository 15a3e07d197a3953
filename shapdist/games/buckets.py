"""What the bootstrap resamples: rows or clusters, summed into seeded buckets.

Resampling a few thousand buckets gives the same spread as resampling the rows, at a cost that does not grow
with them.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from shapdist.data.runs import runs
from shapdist.data.sample import Sample

MOST_BUCKETS = 2048
_BUCKET_STREAM, _DRAW_STREAM = 2, 3


@dataclass(frozen=True)
class Pieces:
    """The rows of one model as the bootstrap sees them. A row with a frequency may be cut in several pieces.

    Attributes
    ----------
    rows : each piece's row; None where the pieces are the rows.
    shares : by how much of its row's weight a piece's weight changes when its bucket is drawn once more.
        For a piece of f observations that is the root of f, which gives it the variance of f rows.
    """

    buckets: np.ndarray
    rows: np.ndarray | None = None
    shares: np.ndarray | None = None

    def of_rows(self, rows: np.ndarray | None, total: int) -> "Pieces":
        """The pieces of some of the ``total`` rows, which are renumbered."""
        if rows is None:
            return self
        if self.rows is None:
            return Pieces(self.buckets[rows], None, None if self.shares is None else self.shares[rows])
        assert self.shares is not None
        place = np.full(total, -1)
        place[rows] = np.arange(len(rows))
        kept = place[self.rows] >= 0
        return Pieces(self.buckets[kept], place[self.rows][kept], self.shares[kept])

    def spread(self, by_row: np.ndarray) -> np.ndarray:
        """Each piece's share of a quantity of its row."""
        values = by_row if self.rows is None else by_row[self.rows]
        return values if self.shares is None else values * self.shares

    def totals(self, by_row: np.ndarray, count: int) -> np.ndarray:
        values, totals = self.spread(by_row), np.zeros(count)
        for pieces in runs(len(values)):
            totals += np.bincount(self.buckets[pieces], values[pieces], count)
        return totals


# Kept apart from the games, so that hundreds of segments do not each hold their own.
@lru_cache(maxsize=2)
def _departures(count: int, replicates: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, _DRAW_STREAM])
    departures = np.empty((replicates, count), np.float32)
    for run in runs(replicates, 16):
        some = departures[run]
        draws = rng.integers(count, size=some.shape) + count * np.arange(len(some))[:, None]
        some[:] = np.bincount(draws.reshape(-1), minlength=some.size).reshape(some.shape) - 1
    departures.flags.writeable = False
    return departures


@dataclass(frozen=True)
class Buckets:
    """The buckets of one sample, which all its models share.

    Attributes
    ----------
    units : how many rows or clusters are independent of each other.
    """

    pieces: Pieces
    count: int
    units: float
    replicates: int
    seed: int

    @property
    def departures(self) -> np.ndarray:
        """How many times more than once each replicate draws each bucket: (replicates, buckets)."""
        return _departures(self.count, self.replicates, self.seed)

    def resampled(self, totals: np.ndarray) -> np.ndarray:
        """From a sum's parts, (..., buckets), to its change in each replicate, (..., replicates)."""
        # The departures add up to 0, so the mean can go, and single precision then has digits to spare.
        centred = totals - totals.mean(axis=-1, keepdims=True)
        unit = float(np.abs(centred).max()) or 1.0
        flat = (centred / unit).astype(np.float32).reshape(-1, self.count) @ self.departures.T
        return flat.reshape(*totals.shape[:-1], -1).astype(float) * unit


def _assign(rng: np.random.Generator, units: int) -> tuple[np.ndarray, int]:
    if units <= MOST_BUCKETS:
        return np.arange(units, dtype=np.uint16), units
    if units < 50 * MOST_BUCKETS:
        return (rng.permutation(units) % MOST_BUCKETS).astype(np.uint16), MOST_BUCKETS
    return rng.integers(MOST_BUCKETS, size=units, dtype=np.uint16), MOST_BUCKETS


def buckets_of(sample: Sample, replicates: int, seed: int) -> Buckets:
    rng = np.random.default_rng([seed, _BUCKET_STREAM])
    together = sample.cluster if sample.cluster is not None else sample.stacked_from
    if together is not None:
        has_rows = np.bincount(together) > 0
        buckets, count = _assign(rng, units := int(has_rows.sum()))
        shares = None
        if sample.cluster is None and sample.frequency is not None:
            shares = 1 / np.sqrt(sample.frequency)
        return Buckets(
            Pieces(buckets[(np.cumsum(has_rows) - 1)[together]], None, shares), count, units, replicates, seed
        )
    if sample.frequency is None:
        buckets, count = _assign(rng, sample.rows)
        return Buckets(Pieces(buckets), count, sample.rows, replicates, seed)
    frequency = sample.frequency
    cuts = np.ceil(np.minimum(frequency, 4 * MOST_BUCKETS * frequency / frequency.sum())).astype(np.intp)
    rows = np.repeat(np.arange(sample.rows), cuts)
    buckets, count = _assign(rng, len(rows))
    shares = (1 / np.sqrt(frequency * cuts))[rows]
    return Buckets(Pieces(buckets, rows, shares), count, float(frequency.sum()), replicates, seed)
