"""Estimates with their errors: pooled over imputations, tested, and laid out as tables of JSON values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

Table = dict[Any, dict[str, Any]]
_METHODS = {"hochberg": "simes-hochberg", "fdr": "fdr_bh", "by": "fdr_by"}


@dataclass(frozen=True)
class Estimates:
    """Named values; NaN stands for one that does not exist.

    Attributes
    ----------
    df : of their t statistics.
    lean : for a score, the quantity whose sign it takes.
    """

    names: Sequence[Any]
    value: np.ndarray
    variance: np.ndarray
    df: np.ndarray | float = np.inf
    lean: np.ndarray | float = 1.0

    @property
    def se(self) -> np.ndarray:
        return np.where(np.isnan(self.value), np.nan, np.sqrt(np.maximum(self.variance, 0.0)))

    def of(self, names: Sequence[Any]) -> Self:
        """Those of the given names, in their order."""
        known = {name: place for place, name in enumerate(self.names)}
        places = [known.get(name, -1) for name in names]
        fields = (self.value, self.variance, self.df, self.lean)
        return type(self)(names, *(np.append(np.resize(v, len(known)), np.nan)[places] for v in fields))


def pooled(imputations: Sequence[Estimates]) -> Estimates:
    """Rubin's rules, with the degrees of freedom of Barnard and Rubin (1999)."""
    first, m = imputations[0], len(imputations)
    if m == 1:
        return first
    each = [estimates.of(first.names) for estimates in imputations]
    value, within, complete, lean = (
        np.mean([getattr(estimates, field) for estimates in each], axis=0)
        for field in ("value", "variance", "df", "lean")
    )
    between = (1 + 1 / m) * np.var([estimates.value for estimates in each], axis=0, ddof=1)
    lost = between / (within + between)
    observed = (1 - 2 / (complete + 3)) * complete * (1 - lost)
    return Estimates(first.names, value, within + between, 1 / (lost**2 / (m - 1) + 1 / observed), lean)


def two_sided(t: np.ndarray, df: np.ndarray | float) -> np.ndarray:
    p = np.where(np.isinf(df), special.ndtr(-np.abs(t)), special.stdtr(df, -np.abs(t)))
    return np.where(np.isfinite(t), 2 * p, np.nan)


def joint_p(statistic: Any, df: Any, residual_df: float) -> Any:
    """By chi-squared, or by F where the residual degrees of freedom are finite."""
    if np.isinf(residual_df):
        return special.chdtrc(df, statistic)
    return special.fdtrc(df, residual_df, np.divide(statistic, df))


def corrected(p: np.ndarray, correction: str) -> np.ndarray:
    """A test that could not be made is not counted."""
    made = np.isfinite(p)
    if correction == "none" or not made.any():
        return p
    from statsmodels.stats.multitest import multipletests

    p = p.copy()
    p[made] = multipletests(p[made], method=_METHODS.get(correction, correction))[1]
    return p


def plain(values: Any) -> Any:
    """A number or an array as JSON values, with None for what is not finite."""
    array = np.asarray(values)
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()


def significant(values: np.ndarray, digits: int = 5) -> list[float | None]:
    """For plots, which need few digits."""
    return [None if value is None else float(f"{value:.{digits}g}") for value in plain(values)]


def table_of(names: Sequence[Any], **columns: np.ndarray) -> Table:
    rows = zip(*map(plain, columns.values()), strict=True)
    return {name: dict(zip(columns, row, strict=True)) for name, row in zip(names, rows, strict=True)}


def column_of(table: Table, key: str) -> np.ndarray:
    return np.array([row[key] for row in table.values()], float)


def nested(table: Table) -> dict[str, Any]:
    """A table whose names are tuples, as mappings within mappings."""
    result: dict[str, Any] = {}
    for (*path, name), row in table.items():
        inner = result
        for key in path:
            inner = inner.setdefault(key, {})
        inner[name] = row
    return result
