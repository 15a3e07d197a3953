"""A sum of products of Legendre polynomials, each of an input mapped to [0, 1] (RS-HDMR)."""

import warnings
from dataclasses import dataclass
from itertools import product
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander

from shapdist.errors import InputError
from shapdist.sensitivity.dividends import sets_up_to

BLOCK_CELLS = 2**18
# How far past its range, as a share of it, an input may be and still count as at the edge.
EDGE = 0.02


@dataclass(frozen=True)
class Range:
    """A uniform marginal whose ``cdf`` goes on past 0 and 1, and so tells how far outside a value is.

    Where it is a guess, ``margin`` is the share of it that lies beyond the data at each end.
    """

    low: float
    high: float
    margin: float = 0

    def cdf(self, values: np.ndarray) -> np.ndarray:
        return (values - self.low) / (self.high - self.low)


@dataclass(frozen=True, eq=False)
class Expansion:
    """The kept terms. ``powers``, of shape (terms, d), holds each input's degree in each term."""

    names: tuple[str, ...]
    marginals: tuple[Any, ...]
    powers: np.ndarray
    coefficients: np.ndarray
    intercept: float

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The outputs. Past its range an input is held at the edge, where a polynomial would run away."""
        return self._at(to_unit(self.marginals, points))

    def predict(self, points: Any) -> np.ndarray:
        """The outputs at an (n, d) array, or at the rows of a frame that has the inputs' columns."""
        if isinstance(points, pd.DataFrame):
            points = points.rename(columns=lambda name: str(name).strip())
            if missing := [name for name in self.names if name not in points]:
                raise InputError(f'predict: the frame has no column "{missing[0]}", which is an input.')
            points = points[list(self.names)]
        points = np.asarray(points, dtype=float)
        if points.shape[1:] != (len(self.names),):
            raise InputError(
                f"predict: give an array of shape (n, {len(self.names)}), with columns"
                f" {', '.join(self.names)}, not one of shape {points.shape}."
            )
        unit = to_unit(self.marginals, points)
        for i in np.flatnonzero((abs(unit - 0.5) > 0.5 + EDGE).any(axis=0)):
            warnings.warn(beyond_range(self.names[i], self.marginals[i]), stacklevel=2)
        return self._at(unit)

    def _at(self, unit: np.ndarray) -> np.ndarray:
        step = max(1, BLOCK_CELLS // max(len(self.powers), 1))
        blocks = np.split(unit.clip(0, 1), range(step, len(unit), step))
        return self.intercept + np.concatenate(
            [basis(self.powers, block) @ self.coefficients for block in blocks]
        )


def beyond_range(name: str, fitted: Range) -> str:
    return (
        f'"{name}" goes beyond the range on which the surrogate was fitted, {fitted.low:.4g} to'
        f" {fitted.high:.4g}, and is held at its edge there. Fit the surrogate to runs that cover the inputs."
    )


def to_unit(marginals: tuple[Any, ...], points: np.ndarray) -> np.ndarray:
    return np.stack([marginal.cdf(column) for marginal, column in zip(marginals, points.T, strict=True)]).T


def count_terms(d: int, degrees: list[int]) -> int:
    return sum(comb(d, size) * degree**size for size, degree in enumerate(degrees, 1))


def all_powers(d: int, degrees: list[int]) -> np.ndarray:
    """Every term, where each factor of a product of m inputs has degree 1 to ``degrees[m - 1]``."""
    powers = np.zeros((count_terms(d, degrees), d), dtype=np.uint8)
    rows = iter(powers)
    for inputs in sets_up_to(d, len(degrees)):
        for each in product(range(1, degrees[len(inputs) - 1] + 1), repeat=len(inputs)):
            next(rows)[list(inputs)] = each
    return powers


def legendre(unit: np.ndarray, degree: int) -> np.ndarray:
    """``√(2j + 1) Pⱼ(2x - 1)`` for j up to the degree, along a last axis. They are orthonormal on [0, 1]."""
    return legvander(2 * unit - 1, degree) * np.sqrt(2 * np.arange(degree + 1) + 1)


def basis(powers: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """The terms at each row, of shape (rows, terms): products of the inputs' polynomials."""
    values = np.ones((len(powers), len(unit)))
    for degrees, column in zip(powers.T, unit.T, strict=True):
        if len(terms := np.flatnonzero(degrees)):
            values[terms] *= legendre(column, int(degrees.max())).T[degrees[terms]]
    return values.T
