"""The distinct cells of a column of text or categories in a whole lake, which decide its type and levels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shapdist.data.column import Column, code_type, looked_up
from shapdist.data.read.arrow import category_column, column_from_arrow, in_order
from shapdist.data.read.cells import Style, cell_counts, typed_cells
from shapdist.data.read.na import without
from shapdist.data.read.parquet import folders_style
from shapdist.data.read.stored import Stored

# No more distinct values of a column than this are ever listed.
MOST_VALUES = 2**16
_NOWHERE = np.iinfo(np.int64).max


def is_catalogued(stored: Stored) -> bool:
    """Whether one partition alone cannot tell the column's type or its levels."""
    return stored.in_folders or stored.has_words or (stored.is_categorical and bool(stored.kinds))


@dataclass(frozen=True)
class Catalogue:
    """A column's distinct cells in some partitions, in the order in which they come. Catalogues add up.

    Attributes
    ----------
    cells : None where there are too many, or a ``problem`` keeps the column from being used.
    counts, firsts : for each cell, its rows and the place of the first; None for unfiltered categories.
    orders : the files' lists of the categories of an ordered factor.
    """

    cells: pa.Array | None
    counts: np.ndarray | None = None
    firsts: np.ndarray | None = None
    orders: frozenset[tuple] = frozenset()
    problem: str = ""

    @classmethod
    def counted(cls, cells: pa.Array, codes: np.ndarray, places: np.ndarray) -> Self:
        firsts = np.full(len(cells) + 1, _NOWHERE)
        firsts[codes[::-1]] = places[::-1]
        return cls(cells, cell_counts(codes, len(cells)), firsts[:-1])

    def bounded(self) -> "Catalogue":
        """The catalogue if it is short enough, if need be without the cells that no row has."""
        if self.cells is None or len(self.cells) <= MOST_VALUES:
            return self
        if self.counts is None or self.firsts is None or np.count_nonzero(self.counts) > MOST_VALUES:
            return Catalogue(None)
        used = np.flatnonzero(self.counts)
        return replace(self, cells=self.cells.take(used), counts=self.counts[used], firsts=self.firsts[used])

    def __add__(self, later: "Catalogue") -> "Catalogue":
        if self.cells is None or later.cells is None:
            return Catalogue(None, problem=self.problem or later.problem)
        both = pa.concat_arrays([self.cells, later.cells]).dictionary_encode()
        found = Catalogue(both.dictionary, orders=self.orders | later.orders)
        if self.counts is None:
            return found.bounded()
        codes, firsts = both.indices.to_numpy(), np.full(len(both.dictionary), _NOWHERE)
        np.minimum.at(firsts, codes, np.r_[self.firsts, later.firsts])
        counts = np.bincount(codes, np.r_[self.counts, later.counts], len(firsts)).astype(np.int64)
        return replace(found, counts=counts, firsts=firsts).bounded()

    def typed(self, stored: Stored, style: Style) -> "TypedCells":
        """The cells as the whole column in memory would have them."""
        assert self.cells is not None
        codes = np.append(np.arange(len(self.cells)), -1)
        if stored.is_text or stored.in_folders:
            assert self.firsts is not None
            # In the order of the rows, so that a message names the first of them.
            order = np.argsort(np.append(self.firsts, _NOWHERE))
            written = folders_style(style) if stored.in_folders else style
            places = np.append(self.firsts, 0)[order]
            column = typed_cells(self.cells, codes[order], written, places, self.counts).take(
                np.argsort(order)
            )
        elif stored.has_words:
            column = category_column(codes, self.cells.to_pylist(), stored.common_kind().ordered)
            column = in_order(column, self.orders) if self.orders else column
        else:
            column = column_from_arrow(pa.chunked_array([self.cells, pa.nulls(1, self.cells.type)]), style)
        return TypedCells(self.cells, without(stored.as_noted(column), style))


@dataclass(frozen=True)
class TypedCells:
    """What each of a lake's cells stands for: ``by_cell`` has a row for each, and then one for a gap."""

    cells: pa.Array
    by_cell: Column

    def column(self, cells: pa.Array, codes: np.ndarray) -> Column:
        """The column of the rows that hold ``cells[codes]``."""
        own = self.by_cell.take(np.append(pc.index_in(cells, self.cells).fill_null(-1).to_numpy(), -1))
        if not own.is_factor:
            return own.take(codes)
        return replace(own, values=relabelled(codes, own.values[:-1], len(own.levels)))


def relabelled(codes: np.ndarray, new_codes: np.ndarray, levels: int) -> np.ndarray:
    """Each row's new code, in the type for so many levels. Most often that is the code which it has."""
    kind = code_type(levels)
    if np.array_equal(new_codes, np.arange(len(new_codes))):
        return codes.astype(kind, copy=False)
    return looked_up(codes, new_codes.astype(kind), -1)
