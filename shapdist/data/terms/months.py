"""Comparing a column with a month, such as "2030-01", and a column of text with a day."""

import re
from collections.abc import Sequence

import numpy as np

from shapdist.config.wording import quoted
from shapdist.data.column import Column, looked_up
from shapdist.errors import InputError

_MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")
_DAY = re.compile(rf"{_MONTH.pattern}-\d\d.*")
# Text that begins like a date, and does not sort like one. Seasons, such as 2012-13, do.
_OTHER_FORM = re.compile(r"(?!\d{4}-\d\d)\d")


def is_month(value: object) -> bool:
    return isinstance(value, str) and bool(_MONTH.fullmatch(value))


def months_of(column: Column, others: Sequence[object]) -> np.ndarray | None:
    """Each row's month, if the column holds days or months and all ``others`` are months."""
    if not others or not all(map(is_month, others)):
        return None
    if column.kind == "date":
        return np.floor(np.nan_to_num(column.values)).astype("datetime64[D]").astype("datetime64[M]")
    if not column.is_factor:
        return None
    if odd := [level for level in column.levels if not (is_month(level) or _DAY.fullmatch(level))]:
        # As text, the days of a month come after the month itself, and none equals it.
        if any(map(_DAY.fullmatch, column.levels)):
            raise _no_date(odd[0])
        return None
    by_level = np.array([level[:7] for level in column.levels], "datetime64[M]")
    return looked_up(column.values, by_level.view(np.int64), 0).view(by_level.dtype)


def sortable(levels: Sequence[str], word: str) -> Sequence[str]:
    """The levels as they are compared with the word. Beside a day, a month stands for its first day."""
    if not (is_month(word) or _DAY.fullmatch(word)):
        return levels
    if odd := next(filter(_OTHER_FORM.match, levels), None):
        raise _no_date(odd)
    return levels if is_month(word) else [f"{level}-01" if is_month(level) else level for level in levels]


def _no_date(level: str) -> InputError:
    return InputError(
        f"compares a date with text such as {quoted(level)}. Write the column's dates as 2030-01-31 or "
        "2030-01, and list any word for a missing date under data.na."
    )
