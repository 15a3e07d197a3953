"""One column of data, whatever it was read from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from shapdist.chunks import chunks
from shapdist.config.wording import listed
from shapdist.errors import InputError

# The kernel keeps a level in 16 bits.
MAX_LEVELS = 65_000
BLOCK = 1 << 15
# Past this, float64 cannot tell neighbouring whole numbers apart.
LARGEST_EXACT = 2**53
SECONDS_A_DAY = 86_400


@dataclass
class Column:
    """Numbers, or a factor as codes.

    Attributes
    ----------
    values : float64 with NaN for a gap, a date in days from 1970; or positions in ``levels``, with -1.
    kind : a ``flag`` is false or true; ``text`` has sorted levels, and a ``category`` has its own order.
    numbers : the number that each level stands for, where it has one.
    exact : whole numbers too long for float64, which as identifiers must stay apart.
    doubt : why the column may not be what it seems, as the rest of a sentence that names it.
    note : a warning for when it is used, likewise. Numbers with one are a predictor only within a term.
    number_doubt, order_doubt : why a factor's numbers, or its order, must not be relied on, likewise.
    """

    values: np.ndarray
    kind: Literal["number", "date", "flag", "text", "category"] = "number"
    levels: Sequence[str] = ()
    ordered: bool = False
    numbers: np.ndarray | None = None
    exact: np.ndarray | None = None
    doubt: str = ""
    note: str = ""
    number_doubt: str = ""
    order_doubt: str = ""

    def __post_init__(self) -> None:
        self._bounds: tuple[float, float] | None = None

    @property
    def is_factor(self) -> bool:
        return self.kind not in ("number", "date")

    @property
    def doubt_as_numbers(self) -> str:
        """Why the column must not serve as numbers just as it is."""
        return self.number_doubt if self.is_factor else self.note

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and greatest value, which answer most checks: for gaps, infinities and negative values.

        Both are NaN if a number is missing, and 0 if there are no rows.
        """
        if not len(self.values):
            return 0.0, 0.0
        if self._bounds is None:
            self._bounds = float(np.minimum.reduce(self.values)), float(np.maximum.reduce(self.values))
        return self._bounds

    @property
    def has_gaps(self) -> bool:
        low = self.bounds[0]
        return low < 0 if self.is_factor else low != low

    def gaps(self) -> np.ndarray:
        return self.values < 0 if self.is_factor else np.isnan(self.values)

    def take(self, rows: np.ndarray | slice | None) -> Self:
        """The column in these rows, or the column itself for None."""
        if rows is None:
            return self
        return replace(self, values=self.values[rows], exact=None if self.exact is None else self.exact[rows])

    def known(self) -> Self:
        """The column without the rows in which it has a gap."""
        return self.take(~self.gaps()) if self.has_gaps else self

    def blanked(self, rows: np.ndarray) -> Self:
        """The column with gaps where ``rows`` is true."""
        return replace(self, values=np.where(rows, -1 if self.is_factor else np.nan, self.values))

    def with_levels(self, kept: np.ndarray) -> Self:
        """The factor with these levels, in this order. Rows of any other become gaps."""
        new_codes = np.full(len(self.levels), -1)
        new_codes[kept] = np.arange(len(kept))
        return replace(
            self,
            values=recoded(self.values, new_codes),
            levels=[self.levels[code] for code in kept.tolist()],
            numbers=None if self.numbers is None else self.numbers[kept],
        )

    def as_numbers(self) -> "Column":
        """Numbers as they are, and a factor as the numbers that its levels stand for."""
        if not self.is_factor:
            return self
        if self.numbers is None:
            raise InputError(
                self.doubt or f"needs numbers, but has text: {listed(words_first(self.levels), 4)}."
            )
        return Column(looked_up(self.values, self.numbers, np.nan))

    def as_factor(self) -> "Column":
        """The column as a factor in which every level has rows."""
        if self.is_factor:
            seen = levels_seen(self.values, len(self.levels))
            return self if seen.all() else self.with_levels(np.flatnonzero(seen))
        low, high = self.bounds
        if 0 <= high - low < 127 and self.exact is None and is_whole(self.values):
            codes, distinct = np.empty(len(self.values), np.int8), np.arange(low, high + 1)
            np.subtract(self.values, low, out=codes, casting="unsafe")
        else:
            import pandas as pd

            codes, distinct = pd.factorize(self.values if self.exact is None else self.exact, sort=True)
            if self.exact is not None:
                codes[self.gaps()] = -1
            codes = codes.astype(code_type(len(distinct)))
        if self.kind == "date":
            return Column(codes, "category", date_labels(distinct), ordered=True).as_factor()
        levels = _number_labels(distinct) if self.exact is None else list(map(str, distinct.tolist()))
        return Column(codes, "category", levels, ordered=True, numbers=distinct.astype(float)).as_factor()


def words_first(levels: Sequence[str]) -> list[str]:
    """The levels with words before numbers, so that a message shows the one word among many numbers."""
    return sorted(levels, key=lambda level: not level.strip("+-.,0123456789"))


def code_type(levels: int) -> type[np.signedinteger]:
    """The smallest integer type for the codes of this many levels."""
    return np.int8 if levels <= 127 else np.int16 if levels <= 32_767 else np.int32


def recoded(codes: np.ndarray, new_codes: np.ndarray) -> np.ndarray:
    """Each row's new code, in the smallest type. A gap stays one."""
    return looked_up(codes, new_codes.astype(code_type(int(new_codes.max(initial=0)) + 1)), -1)


def looked_up(codes: np.ndarray, by_level: np.ndarray, for_gap: float) -> np.ndarray:
    """``by_level[code]`` for each row, and ``for_gap`` where the code is -1."""
    table = np.append(by_level, np.array(for_gap, by_level.dtype))
    found = np.empty(len(codes), table.dtype)
    # In blocks, since NumPy widens the codes to eight bytes first.
    for rows in chunks(len(codes), BLOCK):
        table.take(codes[rows], out=found[rows], mode="wrap")
    return found


def levels_seen(codes: np.ndarray, levels: int) -> np.ndarray:
    """Whether each level has a row. A spread of a few thousand rows usually shows them all."""
    seen = np.zeros(levels + 1, bool)
    step = len(codes) // 2048 + 1
    seen[codes[::step].astype(np.intp)] = True
    for rows in chunks(len(codes), max(BLOCK, levels)):
        if step == 1 or seen[:-1].all():
            break
        seen[codes[rows].astype(np.intp)] = True
    return seen[:-1]


def is_whole(values: np.ndarray) -> bool:
    """Whether all values are whole numbers, gaps aside."""
    blocks = (values[rows] for rows in chunks(len(values), BLOCK))
    return not any((np.floor(block) < block).any() for block in blocks)


def was_single(values: np.ndarray) -> bool:
    """Whether fractions were stored as float32, as Stata does, so that 0.3 arrives as 0.30000001."""
    spread = values[:: len(values) // 2048 + 1]
    with np.errstate(over="ignore"):
        return not is_whole(spread) and np.array_equal(spread.astype(np.float32), spread, equal_nan=True)


def number_column(values: np.ndarray) -> Column:
    column = Column(np.ascontiguousarray(values, dtype=np.float64))
    if values.dtype.kind in "iu" and len(values) and max(map(abs, column.bounds)) >= LARGEST_EXACT:
        column.exact = values
    return column


def flag_column(codes: np.ndarray) -> Column:
    return Column(codes.view(np.int8), "flag", ("False", "True"), ordered=True, numbers=np.array([0.0, 1.0]))


def date_column(moments: np.ndarray) -> Column:
    return Column((moments - np.datetime64(0, "D")) / np.timedelta64(1, "D"), "date")


def number_label(value: object) -> str:
    return str(value).removesuffix(".0")


def _number_labels(numbers: np.ndarray) -> list[str]:
    # Whole numbers print three times as fast, which tells with a million clusters.
    if is_whole(numbers) and np.abs(numbers).max(initial=0) < LARGEST_EXACT:
        return list(map(str, numbers.astype(np.int64).tolist()))
    return list(map(number_label, numbers.astype(np.float32) if was_single(numbers) else numbers.tolist()))


def date_labels(days: np.ndarray) -> list[str]:
    moments = np.rint(days * SECONDS_A_DAY).astype("datetime64[s]")
    return np.datetime_as_string(moments, "D" if is_whole(days) else "s").tolist()


def row_number(index: int, rows: np.ndarray | None) -> str:
    """A row as messages name it: its place in the data, counted from 1 below the header."""
    return f"data row {int(index if rows is None else rows[index]) + 1:,}"
