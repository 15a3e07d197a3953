"""A survey's design: how its rows were drawn, as far as the variance of an estimate depends on that."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Strata:
    """Units that were drawn independently within strata. They are a sample's clusters, or else its rows.

    Attributes
    ----------
    codes : each row's stratum.
    units : by stratum, how many units were drawn, which is at least two. Some may have no row in the sample.
    """

    codes: np.ndarray
    units: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, codes=self.codes[rows])

    def of_units(self, clusters: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position among the units that have rows, and the stratum of each of those."""
        if clusters is None:
            return np.arange(len(self.codes)), self.codes
        places = (np.cumsum(np.bincount(clusters) > 0) - 1)[clusters]
        strata = np.empty(places.max() + 1, np.intp)
        strata[places] = self.codes
        return places, strata

    def degrees(self, clusters: np.ndarray | None) -> float:
        """Units less strata. Of a stratum's units without rows, only one counts, since they are all alike."""
        filled = np.bincount(self.of_units(clusters)[1], minlength=len(self.units))
        return float(np.minimum(filled, self.units - 1).sum())


@dataclass(frozen=True)
class ReplicateWeights:
    """Weights under which an estimate varies as it would from sample to sample.

    Rows whose weights change by the same factors share a pattern. A sample's clusters are then the sampled
    units, as far as the patterns show them.

    Attributes
    ----------
    patterns : each row's position in ``changes``.
    changes : (patterns, replicates); the replicate weight over the sampling weight, less 1.
    scales : what each replicate's squared deviation is multiplied by.
    df : the degrees of freedom, where the user has given them.
    """

    patterns: np.ndarray
    changes: np.ndarray
    scales: np.ndarray
    df: float | None = None

    def take(self, rows: np.ndarray) -> Self:
        """Those rows' design. A small segment gets its own changes, so that it travels without the rest."""
        patterns = self.patterns[rows]
        if 2 * len(patterns) > len(self.changes):
            return replace(self, patterns=patterns)
        used, patterns = np.unique(patterns, return_inverse=True)
        return replace(self, patterns=patterns.astype(np.int32), changes=self.changes[used])

    def contrasts(self, rows: np.ndarray | slice) -> np.ndarray:
        """C, as (rows, replicates), such that the squares of z'C add up to the variance of the sum of z."""
        return self.changes[self.patterns[rows]] * np.sqrt(self.scales).astype(self.changes.dtype)

    def contrasts_of(self, values: np.ndarray, rows: slice) -> np.ndarray:
        """z'C for some rows' ``values``, (..., rows), as (..., replicates)."""
        own = self.patterns[rows]
        is_run = own[-1] - own[0] == len(own) - 1 and bool((np.diff(own) == 1).all())
        changes = self.changes[own[0] : own[-1] + 1] if is_run else self.changes[own]
        # Single precision must hold the values, whatever their unit.
        unit = max(float(values.max()), -float(values.min()), 1e-300)
        scaled = np.divide(values, unit, out=np.empty_like(values, changes.dtype), casting="unsafe")
        return scaled @ changes * (np.sqrt(self.scales) * unit)

    def degrees(self, clusters: np.ndarray | None) -> float:
        """One less than the replicates, unless the units that have rows vary in fewer ways than that.

        A jackknife of two units a stratum has twice as many replicates as it has degrees of freedom.
        """
        most = len(self.scales) - 1.0 if self.df is None else self.df
        if clusters is None:
            return min(most, len(self.patterns))
        firsts = np.unique(clusters, return_index=True)[1]
        if self.df is not None or len(firsts) > _UNITS_A_REPLICATE * len(self.scales):
            return min(most, len(firsts))
        contrasts = self.contrasts(firsts).astype(float)
        lengths = np.linalg.norm(contrasts, axis=1, keepdims=True)
        squares = np.linalg.svd(contrasts / np.maximum(lengths, 1e-300), compute_uv=False) ** 2
        return float(np.clip(np.count_nonzero(squares > _LEAST_SQUARE), 1, most))


# So many units fill all the replicates' directions.
_UNITS_A_REPLICATE = 4
# A direction in which the units' patterns, each of length 1, have a smaller sum of squares than this comes
# from adjusting each replicate to known totals.
_LEAST_SQUARE = 0.25

Design = Strata | ReplicateWeights
