"""What the readers of all file formats share: the cells under `na`, and rows that are no data."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np

from shapdist.config.source import Source
from shapdist.data.column import Column
from shapdist.data.read.cells import Style
from shapdist.data.read.layout import converted_headers, repeated_headers
from shapdist.data.read.na import na_by_column, without
from shapdist.data.read.reader import UNEVEN, NotHeld, OddRow, Reader, Unusable
from shapdist.data.read.totals import totals
from shapdist.errors import InputError

# A larger file with types of its own comes from a program, which writes no totals.
FEW_ROWS = 100_000


class FileReader(Reader):
    """A format says how to ``read`` a column, and may ``fetch`` several at once before that.

    Attributes
    ----------
    is_checked : all rows are searched for totals and headers, whatever the filter keeps.
    second_header : the first rows, if they belong to the header.
    held : the columns that it is `holding`, if it does.
    """

    def __init__(self, headers: Iterable[object], source: Source, style: Style | None = None) -> None:
        super().__init__(headers)
        self.style = style or Style(decimal=source.decimal)
        self.na = na_by_column(source.na, self)
        self.is_checked = True
        self.second_header: list[OddRow] = []
        self.codes: Collection[int] = ()
        self.columns: dict[int, Column] = {}
        self.held: frozenset[int] | None = None

    def fetch(self, positions: Sequence[int]) -> None:
        """Read these columns in one pass, where that is best or they are to be ``held``."""

    @abstractmethod
    def read(self, position: int, rows: np.ndarray | None) -> Column:
        """The column as the file holds it."""

    def style_of(self, position: int) -> Style:
        return replace(self.style, na=self.na[position], is_code=position in self.codes)

    def holding(self, positions: Sequence[int], codes: Collection[int]) -> Self:
        holder = self.view()
        holder.held, holder.codes, holder.columns = frozenset(positions), codes, {}
        if positions:
            holder.fetch(positions)
        return holder

    def load(self, positions: Sequence[int], codes: Collection[int] = ()) -> None:
        if self.held is None:
            self.codes, self.columns = codes, {}
            self.fetch(positions)
        elif self.held.issuperset(positions):
            self.columns = {place: column for place, column in self.columns.items() if place in positions}
        else:
            raise NotHeld
        if not self.is_checked:
            return
        for position in positions:
            with suppress(Unusable):
                self.columns[position] = self.column(position)
        named = [(self.names[position], self.columns[position]) for position in sorted(self.columns)]
        if len({len(column.values) for _, column in named}) > 1:
            raise InputError(UNEVEN)
        if self.style.typed:
            self.second_header = converted_headers([column for _, column in named])
        self.odd_rows = [*self.second_header, *repeated_headers(named, self.names), *totals(named)]

    def column(self, position: int, rows: np.ndarray | None = None) -> Column:
        whole = self.columns.get(position)
        if whole and (rows is None or not depends_on_rows(whole)):
            return whole.take(rows)
        return without(self.read(position, rows), self.style_of(position))


def depends_on_rows(column: Column) -> bool:
    """Whether a subset of the rows could be typed otherwise, as when the one word among numbers is gone."""
    has_numbers = column.kind == "text" and any(level.isdigit() for level in column.levels[:3])
    return bool(has_numbers or column.doubt or column.note or column.number_doubt)
