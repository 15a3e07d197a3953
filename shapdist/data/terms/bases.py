"""Spline and polynomial bases: several columns from one, none of which is the intercept.

`bs`, `cr` and `poly` take finite numbers and the arguments as the user wrote them, and return the basis with
the knots or coefficients that those numbers give.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shapdist.chunks import chunks
from shapdist.errors import InputError

if TYPE_CHECKING:
    from scipy.interpolate import BSpline, CubicSpline

MAX_COLUMNS = 100
MAX_DEGREE = 20
_MOST_MARGIN_KNOTS = 12
# The rows whose columns stay in the processor's cache while a polynomial is built from them.
_CACHED_ROWS = 2**14


class Numbers:
    """The numbers that a basis is learned from. Where they are too many to hold, a subclass has some."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        return np.quantile(self.values, shares)

    def distinct(self) -> np.ndarray:
        return np.unique(self.values)


class Basis(ABC):
    """Fixed functions of one number. A row's values do not depend on the other rows."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of functions."""

    @abstractmethod
    def _fill(self, columns: np.ndarray, x: np.ndarray) -> None:
        """Write the functions' values at ``x`` into ``columns``, of shape (width, len(x))."""

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """The functions' values, of shape (width, len(x)). They are NaN where ``x`` is."""
        columns = np.empty((self.width, len(x)))
        for rows in chunks(len(x), _CACHED_ROWS):
            self._fill(columns[:, rows], x[rows])
        return columns


@dataclass(frozen=True)
class BSplineBasis(Basis):
    """All B-splines but the first. Beyond the outer knots, their end pieces go on, as in R."""

    spline: "BSpline"

    @property
    def width(self) -> int:
        return self.spline.c.shape[-1]

    def _fill(self, columns: np.ndarray, x: np.ndarray) -> None:
        columns[:] = self.spline(x).T


@dataclass(frozen=True)
class NaturalSplineBasis(Basis):
    """For each knot but the first, the natural cubic spline that is 1 there and 0 at the others.

    ``spline`` takes ``(x - low) / span``, which is 0 and 1 at the outer knots. Beyond them it is linear.
    """

    spline: "CubicSpline"
    low: float
    span: float

    @property
    def width(self) -> int:
        return self.spline.c.shape[-1]

    def _fill(self, columns: np.ndarray, x: np.ndarray) -> None:
        scaled = (x - self.low) / self.span
        columns[:] = self.spline(scaled).T
        if (is_beyond := (scaled < 0) | (scaled > 1)).any():
            ends = scaled[is_beyond].clip(0, 1)
            columns[:, is_beyond] = self.spline(ends).T + self.spline(ends, 1).T * (scaled[is_beyond] - ends)


@dataclass(frozen=True)
class PolynomialBasis(Basis):
    """Polynomials in ``(x - centre) / scale``, as the Gram-Schmidt steps that made them orthonormal.

    Attributes
    ----------
    constant : the polynomial of degree 0.
    projections : for each degree, the multiple of each lower polynomial to subtract, in two sweeps.
    norms : for each degree, what then divides it.
    """

    centre: float
    scale: float
    constant: float
    projections: Sequence[Sequence[float]]
    norms: Sequence[float]

    @property
    def width(self) -> int:
        return len(self.norms)

    def _fill(self, columns: np.ndarray, x: np.ndarray) -> None:
        scaled = (x - self.centre) / self.scale
        lower: list[np.ndarray | float] = [self.constant]
        for column, projections, norm in zip(columns, self.projections, self.norms, strict=True):
            np.multiply(scaled, lower[-1], out=column)
            for projection, earlier in zip(projections, lower + lower, strict=True):
                column -= projection * earlier
            column /= norm
            lower.append(column)


@dataclass(frozen=True)
class CombinedBasis(Basis):
    """Combinations of 1 and another basis's functions, with a row of ``weights`` each."""

    basis: Basis
    weights: np.ndarray

    @property
    def width(self) -> int:
        return len(self.weights)

    def _fill(self, columns: np.ndarray, x: np.ndarray) -> None:
        columns[:] = self.weights[:, :1] + self.weights[:, 1:] @ self.basis.evaluate(x)


def _whole(value: object, name: str, low: int, high: int) -> int:
    if not isinstance(value, int | float) or not low <= value <= high or value != int(value):
        raise InputError(f"needs a whole number from {low} to {high} as its {name}.")
    return int(value)


def _inner_knots(knots: object, x: np.ndarray) -> np.ndarray:
    is_list = isinstance(knots, Sequence) and all(isinstance(knot, float) for knot in knots)
    if not is_list or not isinstance(knots, Sequence) or len(knots) > MAX_COLUMNS:
        raise InputError(f"needs a list of at most {MAX_COLUMNS} numbers as its knots.")
    inner = np.sort(np.array(knots, float))
    if len(inner) and not x.min() <= inner[0] <= inner[-1] <= x.max():
        raise InputError(f"has a knot outside the data, which run from {x.min():g} to {x.max():g}.")
    return inner


def bs(x: Numbers, df: object = None, knots: object = None, degree: object = 3) -> Basis:
    """B-splines as in R's ``bs``: ``df - degree`` knots at quantiles of the rows."""
    degree = _whole(degree, "degree", 1, MAX_DEGREE)
    if df is not None and knots is not None:
        raise InputError("takes df or knots, not both.")
    if knots is None:
        count = 0 if df is None else _whole(df, "df", degree, MAX_COLUMNS) - degree
        inner = x.quantiles(np.linspace(0, 1, count + 2)[1:-1])
    else:
        inner = _inner_knots(knots, x.values)
    low, high = x.values.min(), x.values.max()
    # Tied rows put quantiles on an end, or too many on one spot. Those knots would only add columns of zeros.
    spots, repeats = np.unique(inner[(inner > low) & (inner < high)], return_counts=True)
    inner = np.repeat(spots, np.minimum(repeats, degree + 1))
    every = np.r_[[low] * (degree + 1), inner, [high] * (degree + 1)]
    return b_splines(every, degree)


def b_splines(knots: np.ndarray, degree: int) -> Basis:
    from scipy.interpolate import BSpline

    return BSplineBasis(BSpline(knots, np.eye(len(knots) - degree - 1)[:, 1:], degree))


def natural_splines(knots: np.ndarray, low: float, span: float) -> Basis:
    """The ``knots`` run from 0 to 1, which stand for ``low`` and ``low + span``."""
    from scipy.interpolate import CubicSpline

    return NaturalSplineBasis(CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural"), low, span)


def _natural_at(knots: np.ndarray) -> Basis:
    low, span = knots[0], knots[-1] - knots[0]
    return natural_splines((knots - low) / span, low, span)


def te(x: Numbers, df: object = 4) -> Basis:
    """One margin of a tensor spline: a natural cubic spline with ``df`` knots at quantiles of the rows."""
    inner = x.quantiles(np.linspace(0, 1, _whole(df, "df", 2, _MOST_MARGIN_KNOTS))[1:-1])
    return _natural_at(np.unique(np.r_[x.values.min(), inner, x.values.max()]))


def cr(x: Numbers, df: object = None, knots: object = None) -> Basis:
    """A natural cubic spline, as in mgcv and patsy: ``df`` knots at quantiles of the distinct values."""
    if (df is None) == (knots is None):
        raise InputError("needs either df or knots, as in cr(x, df=4).")
    if knots is None:
        shares = np.linspace(0, 1, _whole(df, "df", 2, MAX_COLUMNS))
        every = np.quantile(x.distinct(), shares, overwrite_input=True)
    else:
        every = np.unique(np.r_[x.values.min(), _inner_knots(knots, x.values), x.values.max()])
    return _natural_at(every)


def poly(x: Numbers, degree: object = 1) -> Basis:
    """Orthonormal polynomials, as in R's ``poly``."""
    return _polynomials(x.values, _whole(degree, "degree", 1, MAX_DEGREE))


def _polynomials(x: np.ndarray, degree: int) -> Basis:
    if len(np.unique(x[:10_000])) <= degree and (distinct := len(np.unique(x))) <= degree:
        raise InputError(f"needs a degree under its {distinct} distinct values. Lower it, or write C(…).")
    centre, constant = x.mean(), len(x) ** -0.5
    scaled = x - centre
    scale = max(scaled.max(), -scaled.min())
    scaled /= scale
    columns = [np.full(len(x), constant)]
    projections, norms = [], []
    for _ in range(degree):
        column, own = scaled * columns[-1], []
        # The second sweep takes out what rounding left of the first.
        for earlier in columns + columns:
            own.append(earlier @ column)
            for rows in chunks(len(x), _CACHED_ROWS):
                column[rows] -= own[-1] * earlier[rows]
        projections.append(own)
        norms.append(float(np.linalg.norm(column)))
        column /= norms[-1]
        columns.append(column)
    return PolynomialBasis(centre, scale, constant, projections, norms)


BASES: dict[str, Callable[..., Basis]] = {"bs": bs, "cr": cr, "poly": poly, "te": te}
