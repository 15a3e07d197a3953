"""The resampling units of rows in partitions. A row's bucket follows from its position or its cluster."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shapdist.inference.buckets import MOST_BUCKETS, ResamplingUnits, buckets_of_clusters, cut_up
from shapdist.model.partitioned.drawing import Census
from shapdist.model.parts import Part
from shapdist.partitions.hashing import uniform

_POSITION_STREAM = 23


@dataclass(frozen=True)
class HashedUnits:
    """Calling it gives the units of any piece of a part, in ``count`` buckets.

    Attributes
    ----------
    observations : the sum of all rows' frequencies.
    of_cluster : each cluster's bucket, or None without clusters.
    """

    count: int
    seed: int
    observations: float
    of_cluster: np.ndarray | None

    @classmethod
    def of(cls, census: Census, seed: int) -> Self:
        if census.clusters is None:
            return cls(MOST_BUCKETS, seed, census.observations, None)
        of_cluster, count = buckets_of_clusters(census.clusters.sums, seed)
        return cls(count, seed, census.observations, of_cluster)

    def _buckets(self, keys: np.ndarray) -> np.ndarray:
        return (uniform(keys, self.seed, _POSITION_STREAM) * self.count).astype(np.uint16)

    def __call__(self, part: Part) -> ResamplingUnits:
        sample = part.sample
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
