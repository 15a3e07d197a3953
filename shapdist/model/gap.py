"""The gap between two groups as a function of a model's coefficients.

Both kinds are a difference of two predicted rates. A *predicted* gap takes each group's own rows. An
*adjusted* one takes all rows as if they were of each group, and is the observed gap less that difference.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shapdist.errors import FitError
from shapdist.model.compiled.curvature import solved
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.fitted import FittedModel
from shapdist.model.gap_rows import GapRows
from shapdist.model.interface import SubsetFits
from shapdist.model.subsets import Subsets
from shapdist.partitions.pieces import Pieces

# The fits of some subsets, in each of a model's parts.
Fits = Sequence[SubsetFits]


class _Totals(NamedTuple):
    """Sums by group. ``columns`` is each part's design matrix, summed over the rows, or None."""

    amounts: np.ndarray
    sizes: np.ndarray
    offsets: np.ndarray
    columns: tuple[np.ndarray | None, ...]


def _column_sums(full: FittedModel | None) -> np.ndarray | None:
    if full is None:
        return None
    side = full.part.sample.side
    assert side is not None
    sums = full.backend.rows.column_sums(np.ones((1, len(side))), side, 2)
    return sums.toarray() if sparse.issparse(sums) else sums


def _totals(piece: GapRows) -> _Totals:
    amounts, sizes, offsets = (
        np.zeros(2) if values is None else np.bincount(piece.side, values, 2)
        for values in (piece.amounts, piece.sizes, piece.offsets)
    )
    return _Totals(
        amounts, sizes, offsets, tuple(map(_column_sums, piece.fulls if piece.is_adjusted else ()))
    )


@dataclass(frozen=True)
class _Indicator:
    """The group's term in one part.

    Attributes
    ----------
    own, intercept : the positions of its coefficients, and of the intercept.
    values : what its coefficients multiply in each group, as (its coefficients, groups).
    """

    own: np.ndarray
    intercept: int
    values: np.ndarray

    @classmethod
    def of(cls, glm: CompiledGlm, name: str, column_sums: np.ndarray) -> "_Indicator":
        parameters = glm.parameters
        term = next(place for place, each in enumerate(glm.terms) if each.name == name and not each.players)
        own = np.flatnonzero(parameters.term == term)
        (intercept,) = np.flatnonzero((parameters.term < 0) & parameters.is_estimated).tolist()
        return cls(own, intercept, column_sums[own] / column_sums[intercept].clip(1))

    def as_group(self, coefficients: np.ndarray, side: int) -> np.ndarray:
        """The coefficients, (subsets, coefficients), that predict every row as if it were of that group."""
        moved = coefficients.copy()
        moved[:, self.intercept] += coefficients[:, self.own] @ self.values[:, side]
        moved[:, self.own] = 0
        return moved

    def pull_back(self, gradients: np.ndarray, side: int) -> None:
        """Turn gradients in those coefficients into gradients in the fitted ones."""
        gradients[:, self.own] = np.outer(gradients[:, self.intercept], self.values[:, side])


def _expected(scenarios: Sequence[SubsetFits], piece: GapRows) -> np.ndarray:
    return np.array([rows.totals(fits) for rows, fits in zip(piece.merged_means, scenarios, strict=True)])


def _gradients(scenarios: Sequence[SubsetFits], piece: GapRows) -> np.ndarray:
    return np.array([rows.gradients(fits) for rows, fits in zip(piece.merged_means, scenarios, strict=True)])


def _backend_of(index: int, piece: GapRows) -> CompiledGlm | None:
    full = piece.fulls[index]
    return full.backend if full else None


class GapModel:
    """The gap that each subset of a model's players accounts for.

    Attributes
    ----------
    backends : the fitted model of each part.
    rates, sizes : each group's observed rate, and that rate's denominator.
    scope_sizes : the denominators of the two predicted rates.
    """

    def __init__(
        self, backends: Sequence[CompiledGlm], pieces: Pieces[GapRows], indicator: str | None
    ) -> None:
        """``indicator`` names the group's term in an adjusted gap. A predicted one has None."""
        self.backends, self.pieces, self.is_adjusted = backends, pieces, indicator is not None
        totals = pieces.total(_totals)
        self.sizes, self.rates = totals.sizes, totals.amounts / totals.sizes
        self.scope_sizes, self._offsets = (
            np.full(2, sums.sum()) if self.is_adjusted else sums for sums in (totals.sizes, totals.offsets)
        )
        self._indicators = [
            _Indicator.of(glm, indicator, sums)
            for glm, sums in zip(backends, totals.columns, strict=False)
            if indicator and sums is not None
        ]

    @property
    def observed(self) -> float:
        return float(self.rates[1] - self.rates[0])

    @property
    def sign(self) -> int:
        """By what the difference of the predicted rates is multiplied in a value."""
        return -1 if self.is_adjusted else 1

    def fit(self, subsets: Subsets, tolerance: float) -> Fits:
        calls = [partial(glm.score, subsets, tolerance) for glm in self.backends]
        return [fits for fits, _ in self.pieces.together(calls)]

    def scenarios(self, fits: Fits) -> list[SubsetFits]:
        """For each group, the fits that predict its rate, with all parts' coefficients end to end."""

        def of_side(side: int) -> np.ndarray:
            coefficients = [each.coefficients for each in fits]
            for part, indicator in enumerate(self._indicators):
                coefficients[part] = indicator.as_group(coefficients[part], side)
            return np.hstack(coefficients)

        return [replace(fits[0], coefficients=of_side(side)) for side in range(2)]

    def predicted_rates(self, fits: Fits) -> np.ndarray:
        """The two rates of each subset, as (groups, subsets). A linear model's lack its ``centre``."""
        totals = self.pieces.total(partial(_expected, self.scenarios(fits)))
        if not np.isfinite(totals).all():
            raise FitError(
                "gap: the model has no mean for some rows, as it would have to predict outside the mean's "
                "range. Leave out link, or tame extreme predictors with log or clip."
            )
        return (totals + self._offsets[:, None]) / self.scope_sizes[:, None]

    def value_of(self, rates: np.ndarray) -> np.ndarray:
        """From the `predicted_rates` to the gap that each subset accounts for."""
        return self.observed * self.is_adjusted + self.sign * (rates[1] - rates[0])

    def directions(self, fits: Fits) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each part, the values' gradients a in its coefficients, and H⁻¹a for each subset's Hessian H.

        Both are (subsets, coefficients). A change s in the loss's gradient moves a value by -sᵀH⁻¹a.
        """
        ends = np.cumsum([len(glm.coefficients) for glm in self.backends])[:-1]
        sums = self.pieces.total(partial(_gradients, self.scenarios(fits)))
        by_part = np.split(sums / self.scope_sizes[:, None, None], ends, axis=2)
        for own, indicator in zip(by_part, self._indicators, strict=False):
            for side in range(2):
                indicator.pull_back(own[side], side)
        gradients = [self.sign * (second - first) for first, second in by_part]
        calls = [
            partial(solved, glm, self.pieces.each(partial(_backend_of, part)), fits[part], gradients[part])
            for part, glm in enumerate(self.backends)
        ]
        return list(zip(gradients, self.pieces.together(calls), strict=True))
