"""Fits that two shards need, such as those of the first orderings and of their replicates."""

import threading
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.fitter import Columns, Scorer
from shapdist.model.interface import DEVIANCE_TOLERANCE, SubsetFits
from shapdist.model.subsets import Listed, Orderings, Subsets, Subtree

# Coefficients, each of eight bytes.
_MOST_KEPT = 2**24


def _key(subsets: Subsets) -> Hashable:
    if isinstance(subsets, Subtree):
        return subsets.free, subsets.fixed
    return (subsets.positions if isinstance(subsets, Orderings) else subsets.members).tobytes()


class SharedFits:
    """A `Scorer` that keeps the fits of the ``shared`` subsets until they are asked for a second time.

    Those are always fitted in full precision, so a shard is the same whichever process evaluates it.
    """

    def __init__(self, glm: CompiledGlm, shared: Sequence[Subsets]) -> None:
        self._glm, self._shared = glm, shared
        self.order, self.cost, self.null_score = glm.order, glm.cost, glm.null_score
        self._locks = {_key(subsets): threading.Lock() for subsets in self._shared}
        self._kept: dict[Hashable, tuple[SubsetFits, np.ndarray]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._glm, self._shared)

    def score(self, subsets: Subsets, tolerance: float = DEVIANCE_TOLERANCE) -> tuple[SubsetFits, np.ndarray]:
        if (key := _key(subsets)) not in self._locks:
            return self._among_listed(subsets) or self._glm.score(subsets, tolerance)
        with self._locks[key]:
            if key in self._kept:
                return self._kept.pop(key)
            found = self._kept[key] = self._glm.score(subsets)
            return found

    def _among_listed(self, subsets: Subsets) -> tuple[SubsetFits, np.ndarray] | None:
        """The fits of listed subsets, if one of the shared lists holds them all."""
        for shared in self._shared:
            if not (isinstance(subsets, Listed) and isinstance(shared, Listed)):
                continue
            places = {members.tobytes(): place for place, members in enumerate(shared.members)}
            rows = [places.get(members.tobytes(), -1) for members in subsets.members]
            if min(rows) >= 0:
                fits, deviances = self.score(shared)
                columns = fits.members, fits.coefficients, fits.deviance, fits.rank, fits.status
                members, coefficients, deviance, rank, status = (column[rows] for column in columns)
                return SubsetFits(members, coefficients, deviance, rank, status), deviances[rows]
        return None

    def evaluate(self, subsets: Subsets) -> Columns:
        return self._glm.columns_of(subsets, *self.score(subsets))


def shared_fits(scorer: Scorer, shared: Sequence[Subsets]) -> Scorer:
    """A scorer that fits those subsets only once, if they are scored in sample and there is room."""
    count = sum(len(subsets.members) for subsets in shared)
    if isinstance(scorer, CompiledGlm) and count * scorer.cost.coefficients <= _MOST_KEPT:
        return SharedFits(scorer, shared)
    return scorer
