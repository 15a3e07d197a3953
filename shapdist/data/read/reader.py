"""The reader: a source of named columns, which are read when they are asked for."""

import copy
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from shapdist.config.wording import listed, quoted, suggestion
from shapdist.data.column import Column, row_number
from shapdist.errors import InputError

UNEVEN = "has columns of different lengths, so it is damaged. Export it again."


class NotHeld(Exception):
    """A reader that holds some columns was asked for another."""


class OddRow(NamedTuple):
    """Rows that are no data, such as totals. ``cause`` is the rest of a sentence that names one of them."""

    rows: Sequence[int]
    cause: str


class Unusable(InputError):
    """A column holds something that no model can take, such as lists."""


class Unreachable(InputError):
    """A table or a database cannot be reached, or has no rows yet. The message quotes no data."""


def tidy(name: object) -> str:
    """A name without outer spaces, with its accents composed and a wrapped header on one line."""
    text = str(name).strip()
    if text.isascii() and text.isprintable():
        return text
    return unicodedata.normalize("NFC", " ".join(text.strip("\ufeff\u200b").split()))


class Reader(ABC):
    """Reads the columns of a file or a frame by their position. A header may be empty or appear twice.

    Attributes
    ----------
    labels : what the source calls a column, by its name.
    warnings : sentences about how the source was read.
    weight : the column by which the source says that its rows are weighted.
    odd_rows : what ``load`` has found of rows that are no data.
    """

    def __init__(self, headers: Iterable[object]) -> None:
        self.names = [tidy(header) for header in headers]
        self.labels: dict[str, str] = {}
        self.warnings: list[str] = []
        self.weight: str | None = None
        self.odd_rows: list[OddRow] = []
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._positions.setdefault(name, []).append(position)

    def load(self, positions: Sequence[int], codes: Collection[int] = ()) -> None:  # noqa: B027
        """Prepare to read the columns at ``positions``. In those at ``codes``, numbers serve as names."""

    def suits(self, wanted: Collection[str]) -> bool:
        """Whether a search for these case-folded names would have found the same sheet and header."""
        return True

    def holding(self, positions: Sequence[int], codes: Collection[int]) -> Self:
        """A reader that has read these columns, so that its views can load any of them without the source."""
        return self

    def bytes_held(self, positions: Collection[int]) -> int:
        """About what `holding` these columns would take, or 0 where that is not known beforehand."""
        return 0

    def view(self) -> Self:
        """A reader of the same cells, whose `load` leaves this one as it is."""
        return copy.copy(self)

    def refuse_odd_rows(self, kept: np.ndarray | None) -> None:
        """Refuse a row that is no data, such as a total, if it is among the ``kept`` rows (None for all)."""
        for rows, cause in self.odd_rows:
            if found := list(rows if kept is None else np.intersect1d(rows, kept)):
                raise InputError(f"{row_number(found[0], None)} {cause}") from None

    @abstractmethod
    def column(self, position: int, rows: np.ndarray | None = None) -> Column:
        """The column in these rows, given in rising order, or in all."""

    def find(self, name: str) -> int | None:
        """The position of the column of that name, else of the only one in another letter case, else None."""
        name = tidy(name)
        found = self._positions.get(name)
        if found is None:
            folded = name.casefold()
            found = [position for position, other in enumerate(self.names) if other.casefold() == folded]
        if len(found) > 1:
            spellings = dict.fromkeys(self.names[position] for position in found)
            if len(spellings) > 1:
                raise InputError(f"{quoted(name)} could be {listed(spellings)}. Write it as one of them.")
            raise InputError(f"{len(found)} columns are called {quoted(name)}. Rename all but one.")
        return found[0] if found else None

    def position(self, name: str) -> int:
        """As `find`, but refuse a name that no column has."""
        if (found := self.find(name)) is None:
            raise self.unknown(name)
        return found

    def unknown(self, name: str) -> InputError:
        """The error for a name that no column has, which suggests the nearest."""
        return InputError(f"there is no column {quoted(name)}. {suggestion(name, filter(None, self.names))}")
