"""A source of named columns, which are read when they are asked for."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from shapdist.config.wording import listed, quoted, suggestion
from shapdist.data.column import Column
from shapdist.errors import InputError


class Unusable(InputError):
    """A column holds something that no model can take, such as lists."""


def tidy(name: object) -> str:
    """A name without outer spaces, with its accents composed and a wrapped header on one line."""
    text = str(name).strip()
    if text.isascii() and text.isprintable():
        return text
    return unicodedata.normalize("NFC", " ".join(text.strip("\ufeff\u200b").split()))


class Table(ABC):
    """Columns by position. A header may be empty or appear twice.

    Attributes
    ----------
    labels : what the source calls a column, by its name.
    warnings : sentences about how the source was read.
    """

    def __init__(self, headers: Iterable[object]) -> None:
        self.names = [tidy(header) for header in headers]
        self.labels: dict[str, str] = {}
        self.warnings: list[str] = []
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._positions.setdefault(name, []).append(position)

    def load(self, positions: Sequence[int]) -> None:  # noqa: B027
        """Be told all the columns that will be asked for, where they are best read in one pass."""

    @abstractmethod
    def column(self, position: int, rows: np.ndarray | None = None) -> Column:
        """The column in these rows, given in rising order, or in all."""

    def find(self, name: str) -> int | None:
        """The column of that name, else the only one that has it in another letter case."""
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
        if (found := self.find(name)) is None:
            raise self.unknown(name)
        return found

    def unknown(self, name: str) -> InputError:
        return InputError(f"there is no column {quoted(name)}. {suggestion(name, filter(None, self.names))}")
