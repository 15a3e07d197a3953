"""The resampling units of rows in partitions. A row's bucket follows from its position, cluster or id."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shapdist.inference.buckets import MOST_BUCKETS, Buckets, ResamplingUnits, buckets_of_clusters, cut_up
from shapdist.inference.pairing import Places
from shapdist.model.partitioned.drawing import Census
from shapdist.model.parts import Part
from shapdist.partitions.hashing import uniform

_POSITION_STREAM = 23
# Each partition sends a score for each bucket and coefficient, so a wide model has fewer buckets.
_MOST_SCORES, _LEAST_BUCKETS = 2**22, 256


@dataclass(frozen=True)
class HashedUnits:
    """Calling it gives the units of any piece of a part, in ``count`` buckets.

    Attributes
    ----------
    observations : the sum of all rows' frequencies.
    of_cluster : each cluster's bucket, or None without clusters.
    places : with ``id``, the buckets that go by its hash.
    """

    count: int
    seed: int
    observations: float
    of_cluster: np.ndarray | None
    places: Places | None = None

    @classmethod
    def of(cls, census: Census, coefficients: int, seed: int) -> Self:
        most = min(max(_MOST_SCORES // coefficients, _LEAST_BUCKETS), MOST_BUCKETS)
        if census.hashes is not None:
            places = Places.of(census.hashes.sums, most)
            return cls(len(places.filled), seed, census.observations, None, places)
        if census.clusters is None:
            return cls(most, seed, census.observations, None)
        of_cluster, count = buckets_of_clusters(census.clusters.sums, seed)
        return cls(min(count, most), seed, census.observations, of_cluster % most)

    def buckets(self, part: Part, replicates: int) -> Buckets:
        """The buckets, with the units of this piece."""
        if self.places:
            return self.places.buckets(part.sample, replicates, self.seed)
        return Buckets(self(part), self.count, replicates, self.seed)

    def _buckets(self, keys: np.ndarray) -> np.ndarray:
        return (uniform(keys, self.seed, _POSITION_STREAM) * self.count).astype(np.uint16)

    def __call__(self, part: Part) -> ResamplingUnits:
        sample = part.sample
        if self.places:
            return self.places.units(sample)
        if self.of_cluster is not None:
            return ResamplingUnits(self.of_cluster[sample.cluster])
        assert sample.position is not None
        if sample.weights.frequency is None:
            return ResamplingUnits(self._buckets(sample.position))
        rows, shares = cut_up(sample.weights.frequency, self.observations)
        within = np.arange(len(rows)) - np.searchsorted(rows, rows)
        return ResamplingUnits(
            self._buckets(sample.position[rows].astype(np.int64) << 16 | within), rows, shares
        )
