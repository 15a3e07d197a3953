"""The cells that `na` declares missing."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from shapdist.data.column import LARGEST_EXACT, Column, was_single
from shapdist.data.read.cells import Style
from shapdist.data.read.notation import read_dates, read_numbers
from shapdist.data.read.patterns import matching
from shapdist.data.read.reader import Reader
from shapdist.errors import InputError


def na_by_column(na: Sequence[str] | Mapping[str, Sequence[str]] | None, reader: Reader) -> list[tuple]:
    """Each column's missing cells, from a list for all columns or a mapping from names and patterns."""
    if not isinstance(na, Mapping):
        return [tuple(na or ())] * len(reader.names)
    found: list[tuple] = [()] * len(reader.names)
    for name, cells in na.items():
        try:
            positions = _matching(name, reader)
        except InputError as error:
            raise InputError(f"data.na: {error}") from None
        for position in positions:
            found[position] += tuple(cells)
    return found


def _matching(name: str, reader: Reader) -> list[int]:
    if (position := reader.find(name)) is not None:
        return [position]
    if not (positions := matching(name, reader.names)):
        raise reader.unknown(name)
    return positions


def without(column: Column, style: Style) -> Column:
    """The column with gaps for the cells under `na`, however the source stores them."""
    if not style.na:
        return column
    if column.is_factor:
        is_missing = np.array([level in style.na for level in column.levels], bool)
        if column.kind == "category" and column.numbers is not None:
            is_missing |= are_listed(column.numbers, style)
        return column.with_levels(np.flatnonzero(~is_missing)) if is_missing.any() else column
    if column.kind == "date":
        days = [found[0] for cell in style.na for found in read_dates(pa.array([cell]))[:1]]
        is_missing = np.isin(np.floor(column.values), np.floor(days))
    else:
        is_missing = are_listed(column.values, style)
    return column.blanked(is_missing) if is_missing.any() else column


def are_listed(values: np.ndarray, style: Style) -> np.ndarray:
    """Whether each number is under `na`, also where the file has rounded it to single precision."""
    cells = pa.array(style.na, pa.string())
    listed = read_numbers(cells, ".")
    if "," in (style.decimal or style.marks):
        listed = np.where(np.isnan(listed), read_numbers(cells, ","), listed)
    listed = listed[~np.isnan(listed)]
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = listed.astype(np.float32).astype(float)
        # 99999999 rounds to 100000000, which in double precision is a number of its own.
        is_safe = (listed % 1 > 0) | (np.abs(listed) >= LARGEST_EXACT) | was_single(values)
    return np.isin(values, np.union1d(listed, rounded[is_safe & np.isfinite(rounded)]))
