"""The three kinds of weights that rows can have."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Weights:
    """The weights of some rows. Each array is positive, with an entry a row, or is None for 1 each.

    Attributes
    ----------
    precision : how closely a row was measured. It divides the row's variance.
    frequency : how many equal observations a row stands for.
    sampling : a survey's weights, which no row has beside a frequency.
    """

    rows: int
    precision: np.ndarray | None = None
    frequency: np.ndarray | None = None
    sampling: np.ndarray | None = None

    def _or_ones(self, values: np.ndarray | None) -> np.ndarray:
        return np.broadcast_to(1.0, self.rows) if values is None else np.asarray(values, float)

    @property
    def given_counts(self) -> np.ndarray | None:
        """``counts``, or None where the rows have neither."""
        return self.frequency if self.sampling is None else self.sampling

    @property
    def counts(self) -> np.ndarray:
        """How often each row enters the likelihood: its frequency or its sampling weight."""
        return self._or_ones(self.given_counts)

    @property
    def frequencies(self) -> np.ndarray:
        """How many observations each row holds."""
        return self._or_ones(self.frequency)

    @property
    def precisions(self) -> np.ndarray:
        return self._or_ones(self.precision)

    @property
    def total(self) -> np.ndarray:
        """All that multiplies a row's deviance."""
        return self.times(self.given_counts).precisions

    @property
    def total_count(self) -> float:
        """The sum of ``counts``: the n of the likelihood."""
        return float(self.rows if self.given_counts is None else self.given_counts.sum())

    @property
    def observations(self) -> float:
        """The sum of ``frequencies``: the n of degrees of freedom."""
        return float(self.rows if self.frequency is None else self.frequency.sum())

    def per_observation(self, by_row: np.ndarray) -> np.ndarray:
        """What falls to each one of the observations that a row holds."""
        return by_row if self.frequency is None else by_row / self.frequency

    def times(self, factor: np.ndarray | None) -> Self:
        """The weights with their precision multiplied, as by the number of trials."""
        if factor is None:
            return self
        return replace(self, precision=factor if self.precision is None else self.precision * factor)

    def normalised(self, mean: float | None = None) -> Self:
        """The weights with their sampling weights scaled to mean 1, or by the ``mean`` of more rows."""
        if self.sampling is None:
            return self
        return replace(self, sampling=self.sampling / (mean or self.sampling.mean()))

    def take(self, rows: np.ndarray | slice) -> Self:
        """The weights of these rows, given by position."""
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        arrays = self.precision, self.frequency, self.sampling
        return type(self)(count, *(None if array is None else array[rows] for array in arrays))
