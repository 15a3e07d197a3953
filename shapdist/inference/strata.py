"""Rao and Wu's rescaled bootstrap: of the n units in a stratum, a replicate draws n - 1."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from shapdist.cached import cached_property
from shapdist.data.design import Strata
from shapdist.data.sample import Sample
from shapdist.inference.buckets import MOST_BUCKETS, Buckets, ResamplingUnits
from shapdist.model.interface import Vectors

_DEALING_STREAM, _DRAW_STREAM = 9, 10
# By stratum, how many units of it each of its buckets holds.
Layout = tuple[tuple[int, ...], ...]


@lru_cache(maxsize=2)
def _extra_draws(layout: Layout, replicates: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, _DRAW_STREAM])
    extra, start = np.empty((replicates, sum(map(len, layout))), np.float32), 0
    for units in layout:
        count, shares = len(units), np.array(units) / sum(units)
        draws = rng.integers(count, size=(replicates, count - 1)) + count * np.arange(replicates)[:, None]
        times = np.bincount(draws.reshape(-1), minlength=replicates * count).reshape(replicates, count)
        # Where the buckets hold equally many units, this is times * n / (n - 1) - 1.
        factor = np.sqrt(count / (count - 1) / (1 - shares @ shares))
        extra[:, start : start + count] = (times - (times @ shares)[:, None]) * factor
        start += count
    extra.flags.writeable = False
    return extra


@dataclass(frozen=True)
class StratifiedBuckets(Buckets):
    """Buckets that are drawn within strata. Each stratum's are in a row, and some may have no rows."""

    layout: Layout = ()

    @cached_property
    def _strata(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each stratum's first bucket and its number of buckets, and each bucket's share of its units."""
        counts = np.array([len(units) for units in self.layout])
        shares = np.concatenate([np.array(units) / sum(units) for units in self.layout])
        return np.cumsum(counts) - counts, counts, shares

    def _drawn(self) -> np.ndarray:
        return _extra_draws(self.layout, self.replicates, self.seed)

    def _centred(self, totals: np.ndarray) -> tuple[np.ndarray, float]:
        firsts, counts, shares = self._strata
        expected = np.repeat(np.add.reduceat(totals, firsts, axis=-1), counts, axis=-1)
        expected *= shares
        return np.subtract(totals, expected, out=expected), 1.0

    def contrasts(self, totals: Vectors) -> Vectors:
        if sparse.issparse(totals):
            return totals @ self._successive_differences()
        firsts, counts, shares = self._strata
        factors = np.repeat(1 / (1 - np.add.reduceat(shares * shares, firsts)), counts)
        return self._centred(totals)[0] * np.sqrt(factors)

    def _successive_differences(self) -> sparse.csr_array:
        """Each bucket against the next in its stratum, as (buckets, contrasts). These keep sums sparse.

        They have the variance of the deviations from the mean, and for up to three buckets equal squares.
        """
        firsts, counts, shares = self._strata
        own = np.arange(self.count)
        following = own + 1
        following[firsts + counts - 1] = firsts
        ratios = np.sqrt(shares[following] / shares)
        values = np.concatenate([ratios, -1 / ratios]) / np.sqrt(2)
        return sparse.csr_array((values, (np.concatenate([own, following]), np.tile(own, 2))))


def stratified(design: Strata, sample: Sample, replicates: int, seed: int) -> StratifiedBuckets:
    """A bucket for each unit, or where there are too many, for several that are dealt to it at random.

    Strata of equally many units may then share their buckets, which leaves the variance unbiased.
    """
    rng = np.random.default_rng([seed, _DEALING_STREAM])
    places, strata = design.of_units(sample.cluster)
    filled = np.bincount(strata, minlength=len(design.units))
    sizes = np.where(filled > 0, design.units, 0)
    squares = np.bincount(strata, np.bincount(places, sample.weights.counts) ** 2, len(sizes))

    layout: list[tuple[int, ...]] = []
    firsts, widths, start = np.zeros(len(sizes), np.intp), np.ones(len(sizes), np.intp), 0
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = rng.permutation(np.flatnonzero(sizes == size))
        room = len(alike) * size
        if sizes.sum() > MOST_BUCKETS:
            # Buckets go to where the units are, and to where the variance is.
            share = (filled[alike].sum() / filled.sum() + squares[alike].sum() / squares.sum()) / 2
            room = int(MOST_BUCKETS * share)
        width = min(max(room // len(alike), 2), size)
        joined = min(max(room // width, 1), len(alike))
        firsts[alike], widths[alike] = start + np.arange(len(alike)) % joined * width, width
        layout += [tuple(np.bincount(np.arange(size) % width).tolist())] * joined
        start += joined * width

    seats = _seats(rng, strata, sizes)
    units = ResamplingUnits((firsts[strata] + seats % widths[strata]).astype(np.uint16)[places])
    return StratifiedBuckets(units, start, replicates, seed, layout=tuple(layout))


def _seats(rng: np.random.Generator, strata: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each unit that has rows, a random place of its own among all the ``sizes`` of its stratum."""
    firsts, every = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    shuffled = np.argsort(every + rng.random(len(every)) / 2) - firsts[every]
    order, filled = np.argsort(strata, kind="stable"), np.bincount(strata, minlength=len(sizes))
    seats = np.empty(len(strata), np.intp)
    seats[order] = shuffled[np.arange(len(strata)) + np.repeat(firsts - np.cumsum(filled) + filled, filled)]
    return seats
