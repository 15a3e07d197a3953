"""Estimates with their errors: pooled over imputations, tested, and laid out as tables of records."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import astuple, dataclass
from typing import Generic, Self, TypeVar

import numpy as np
from scipy import special

from shapdist.schema.base import Record
from shapdist.schema.drivers import HypothesisTest

Name = TypeVar("Name", bound=Hashable)
Row = TypeVar("Row", bound=Record)
_METHODS = {"hochberg": "simes-hochberg", "fdr": "fdr_bh", "by": "fdr_by"}


@dataclass(frozen=True)
class Estimates(Generic[Name]):
    """Named estimates with their variances. NaN stands for one that does not exist.

    Attributes
    ----------
    df : the degrees of freedom of their t statistics.
    direction : for a score, the quantity whose sign it takes.
    p_floor : for a score, the least p that is reported: the probability that slopes of 0 give as much.
    """

    names: Sequence[Name]
    value: np.ndarray
    variance: np.ndarray
    df: np.ndarray | float = np.inf
    direction: np.ndarray | float = 1.0
    p_floor: np.ndarray | float = 0.0

    @property
    def se(self) -> np.ndarray:
        return np.where(np.isnan(self.value), np.nan, np.sqrt(np.maximum(self.variance, 0.0)))

    def bounds(self) -> np.ndarray:
        """The lower and the upper ends of the 95% intervals."""
        return self.value + np.outer([-1, 1], self.se * special.stdtrit(np.minimum(self.df, 1e12), 0.975))

    def reindex(self, names: Sequence[Name]) -> Self:
        """The estimates of the given names, in that order, with NaN for a name that is not here."""
        positions = {name: place for place, name in enumerate(self.names)}
        places = [positions.get(name, -1) for name in names]
        fields = (self.value, self.variance, self.df, self.direction, self.p_floor)
        return type(self)(names, *(np.append(np.resize(v, len(positions)), np.nan)[places] for v in fields))


def pooled(imputations: Sequence[Estimates[Name]]) -> Estimates[Name]:
    """Pool the imputations' estimates by Rubin's rules, with Barnard and Rubin's degrees of freedom."""
    first, m = imputations[0], len(imputations)
    if m == 1:
        return first
    each = [estimates.reindex(first.names) for estimates in imputations]
    value, within, complete, direction, p_floor = (
        np.mean([getattr(estimates, field) for estimates in each], axis=0)
        for field in ("value", "variance", "df", "direction", "p_floor")
    )
    between = (1 + 1 / m) * np.var([estimates.value for estimates in each], axis=0, ddof=1)
    lost = between / (within + between)
    observed = (1 - 2 / (complete + 3)) * complete * (1 - lost)
    df = 1 / (lost**2 / (m - 1) + 1 / observed)
    return Estimates(first.names, value, within + between, df, direction, p_floor)


def two_sided(t: np.ndarray, df: np.ndarray | float) -> np.ndarray:
    """The two-sided p-values of t statistics, which are normal where ``df`` is infinite."""
    p = np.where(np.isinf(df), special.ndtr(-np.abs(t)), special.stdtr(df, -np.abs(t)))
    return np.where(np.isfinite(t), 2 * p, np.nan)


def f_tail(ratio: np.ndarray | float, df: np.ndarray | float, residual_df: np.ndarray | float) -> np.ndarray:
    """The upper tail of F; of chi-squared where the residual degrees of freedom are infinite."""
    return np.where(
        np.isinf(residual_df), special.chdtrc(df, df * ratio), special.fdtrc(df, residual_df, ratio)
    )


@dataclass(frozen=True)
class JointTest:
    """A test of ``df`` coefficients at once.

    ``scale * statistic / df`` follows F on ``df`` and ``residual_df``, which is chi-squared where that is
    infinite.
    """

    statistic: float
    df: float
    residual_df: float
    scale: float = 1.0


def pooled_test(imputations: Sequence[JointTest]) -> tuple[float, float, float]:
    """Pool the imputations' tests by the rule known as D2. Return the mean statistic, its df, and p."""
    statistics, dfs, residual_dfs, scales = np.array([astuple(test) for test in imputations], float).T
    m, df, residual_df = len(imputations), dfs.mean(), residual_dfs.mean()
    if not df > 0:
        return np.nan, df, np.nan
    ratio = np.mean(scales * statistics) / df
    if m > 1:
        added = (1 + 1 / m) * np.var(np.sqrt(scales * statistics), ddof=1)
        ratio = np.maximum(ratio - (m + 1) / (m - 1) * added, 0.0) / (1 + added)
        residual_df = 1 / (1 / residual_df + df ** (3 / m) / (m - 1) * (added / (1 + added)) ** 2)
    return statistics.mean(), df, float(f_tail(ratio, df, residual_df))


def adjusted_p(p: np.ndarray, correction: str) -> np.ndarray:
    """The p-values, corrected for multiple comparisons. A test that could not be made is not counted."""
    made = np.isfinite(p)
    if correction == "none" or not made.any():
        return p
    from statsmodels.stats.multitest import multipletests

    p = p.copy()
    p[made] = multipletests(p[made], method=_METHODS.get(correction, correction))[1]
    return p


def hypothesis_test(statistic: float, df: float, p: float, is_wald: bool) -> HypothesisTest:
    """A Wald or likelihood-ratio test as the result holds it."""
    count = round(df) if df >= 0 else None
    return (
        HypothesisTest(wald=statistic, df=count, p=p)
        if is_wald
        else HypothesisTest(lr=statistic, df=count, p=p)
    )


def significant(values: np.ndarray, digits: int = 5) -> list[float | None]:
    """The values rounded to so many significant digits, for plots; None where they are not finite."""
    return [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in values.tolist()]


def table_of(kind: type[Row], names: Sequence[Name], **columns: np.ndarray) -> dict[Name, Row]:
    """One record for each name, whose fields are that name's elements of the columns."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return {name: kind(**dict(zip(columns, row, strict=True))) for name, row in zip(names, rows, strict=True)}
