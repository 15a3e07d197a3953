"""Results of pieces that `add` cannot put together as plain arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Tally:
    """Sums by code, along the last axis. A piece's own need only reach as far as its highest code."""

    sums: np.ndarray

    def __add__(self, other: Self) -> Self:
        shorter, longer = sorted((self.sums, other.sums), key=lambda sums: sums.shape[-1])
        sums = longer.copy()
        sums[..., : shorter.shape[-1]] += shorter
        return type(self)(sums)


@dataclass(frozen=True)
class Largest:
    """The ``most`` largest of some values, from the top down, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray
    most: int

    @classmethod
    def of(cls, values: np.ndarray, counts: np.ndarray, most: int) -> Self:
        order = np.argsort(-values)[:most]
        return cls(values[order], counts[order], most)

    def __add__(self, other: Self) -> Self:
        return self.of(np.r_[self.values, other.values], np.r_[self.counts, other.counts], self.most)


@dataclass(frozen=True)
class Least:
    """The least of each element over the pieces. NaN counts as no value."""

    values: np.ndarray

    def __add__(self, other: Self) -> Self:
        return type(self)(np.fmin(self.values, other.values))
