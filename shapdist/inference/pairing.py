"""Buckets that go by a hash of each unit's id, so that two runs resample the units they share alike.

A unit's hash gives it one of `MOST_BUCKETS` places, and the seed gives each place its draws, whichever other
units a run has.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from shapdist.data.sample import Sample
from shapdist.inference.buckets import MOST_BUCKETS, Buckets, ResamplingUnits, seeded_draws


@lru_cache(maxsize=2)
def _draws_at(places: tuple[int, ...], replicates: int, seed: int, normal: bool) -> np.ndarray:
    extra = seeded_draws(MOST_BUCKETS, replicates, seed, normal)
    if len(places) == MOST_BUCKETS:
        return extra
    extra = extra[:, places]
    if not normal:
        # Scaled to mean 1, the weights keep the number of buckets. Where none is drawn, each counts once.
        extra += 1
        extra[~extra.any(axis=1)] = 1
        extra /= extra.mean(axis=1, keepdims=True)
        extra -= 1
    extra.flags.writeable = False
    return extra


@dataclass(frozen=True)
class PairedBuckets(Buckets):
    """The buckets of those ``places`` that have rows."""

    places: tuple[int, ...] = ()

    def _drawn(self) -> np.ndarray:
        return _draws_at(self.places, self.replicates, self.seed, self.normal)

    def _centred(self, totals: np.ndarray) -> tuple[np.ndarray, float]:
        centred, factor = super()._centred(totals)
        # Dividing the weights by their mean has already added what centring takes off.
        return centred, factor if self.normal else 1.0


@dataclass(frozen=True)
class Places:
    """The places that have rows, in order, and for every place the bucket that it is in."""

    filled: tuple[int, ...]
    bucket_of: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, most: int = MOST_BUCKETS) -> Self:
        """``rows`` are by hash. Where at ``most`` so many buckets are wanted, places are folded together."""
        folded = np.arange(MOST_BUCKETS) % (1 << (most.bit_length() - 1))
        filled = np.unique(folded[np.flatnonzero(rows) % MOST_BUCKETS])
        return cls(tuple(filled.tolist()), np.searchsorted(filled, folded).astype(np.uint16))

    def units(self, sample: Sample) -> ResamplingUnits:
        assert sample.unit_hash is not None
        return ResamplingUnits(self.bucket_of[sample.unit_hash % MOST_BUCKETS])

    def buckets(self, sample: Sample, replicates: int, seed: int) -> PairedBuckets:
        return PairedBuckets(self.units(sample), len(self.filled), replicates, seed, places=self.filled)
