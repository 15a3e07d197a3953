"""Reading a partition's rows as columns that have the types and the levels of the whole lake."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shapdist.config.wording import quoted
from shapdist.data.column import Column
from shapdist.data.lake.catalogue import Catalogue, TypedCells, is_catalogued
from shapdist.data.lake.opening import Files
from shapdist.data.lake.partitions import Partition, read_span
from shapdist.data.prepare.reading import check_filter, without_unusable
from shapdist.data.read.arrow import (
    cells_and_codes,
    column_from_arrow,
    floats_from,
    is_too_long,
    orders_in,
    text_from_arrow,
)
from shapdist.data.read.files import explained
from shapdist.data.read.keys import name_keys
from shapdist.data.read.na import without
from shapdist.data.read.parquet import folder_values
from shapdist.data.read.reader import Unusable
from shapdist.data.read.storage import Storage
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.roles import Roles
from shapdist.data.terms.rows import Rows
from shapdist.partitions.passes import Passes

# By a column's position, what its cells stand for; None where they are too many to list.
Types = Mapping[int, TypedCells | None]


@dataclass(frozen=True)
class Filtered:
    """How many rows a filter has kept, in how many its value is unknown, and what it warned of in all."""

    kept: int
    unknown: int = 0
    warnings: tuple[str, ...] = ()

    def __add__(self, later: "Filtered") -> "Filtered":
        warnings = tuple(warning for warning in self.warnings if warning in later.warnings)
        return Filtered(self.kept + later.kept, self.unknown + later.unknown, warnings)


class _Chosen(NamedTuple):
    """The rows that the filter keeps, as a mask (None for all) and by their places in the lake."""

    is_kept: np.ndarray | None
    places: np.ndarray
    filtered: Filtered


@dataclass(frozen=True)
class PartitionReader:
    """Reads columns in those of a partition's rows that meet a condition.

    A column is typed by all rows for the condition, and by the rows that are kept for any other use, as in
    memory. Text with too many cells to list is read as it is for the condition, and else as hashes.
    """

    files: Files
    condition: Expression | None = None
    condition_types: Types = field(default_factory=dict)
    types: Types = field(default_factory=dict)

    def rows(self, positions: Sequence[int], partition: Partition) -> Rows | None:
        """These columns, or None if the partition has no row that is kept."""
        chosen = self._chosen(partition)
        if not len(chosen.places):
            return None
        hashed = [position for position, cells in self.types.items() if cells is None]
        columns = {
            position: self._hashed(position, chunks)
            if position in hashed
            else self._column(position, chunks, self.types)
            for position, chunks in self._chunks(positions, partition, chosen.is_kept, hashed)
        }
        return Rows(self.files.header.names, columns, chosen.places)

    def catalogues(self, positions: Sequence[int], partition: Partition) -> tuple:
        """What the filter did, and the catalogue of each of these columns."""
        chosen = self._chosen(partition)
        if not len(chosen.places):
            return chosen.filtered, None
        found = self._chunks(positions, partition, chosen.is_kept)
        return chosen.filtered, tuple(self._catalogue(*each, chosen.places) for each in found)

    def _chosen(self, partition: Partition) -> _Chosen:
        places = np.arange(partition.first, partition.first + partition.rows)
        if self.condition is None:
            return _Chosen(None, places, Filtered(len(places)))
        found = self._chunks(self.condition.columns, partition, None)
        columns = {
            position: self._column(position, chunks, self.condition_types) for position, chunks in found
        }
        rows = Rows(self.files.header.names, columns, places)
        flags = rows.flags(self.condition)
        is_kept = flags > 0
        kept, unknown = int(np.count_nonzero(is_kept)), int(np.count_nonzero(flags < 0))
        filtered = Filtered(kept, unknown, tuple(rows.warnings))
        if kept == len(places):
            return _Chosen(None, places, filtered)
        return _Chosen(is_kept, places[is_kept], filtered)

    def _chunks(
        self,
        positions: Sequence[int],
        partition: Partition,
        is_kept: np.ndarray | None,
        plain: Collection[int] = (),
    ) -> Iterator[tuple[int, list[pa.Array]]]:
        """Each column's chunks in turn. A file without a row that is kept is not opened."""
        stored = self.files.stored
        chunks: dict[int, list[pa.Array]] = {position: [] for position in positions}
        names = [stored[position].name for position in positions if not stored[position].in_folders]
        end = 0
        with explained(self.files.source):
            storage = Storage(self.files.url)
            for span in partition.spans:
                start, end = end, end + span.rows
                if (own := None if is_kept is None else is_kept[start:end]) is not None and not own.any():
                    continue
                count = span.rows if own is None else int(np.count_nonzero(own))
                table = (
                    read_span(storage, span, names, [stored[p].name for p in plain])
                    if names
                    else pa.table({})
                )
                if count < span.rows and table.num_columns:
                    table = table.filter(own)
                arrays = dict(zip(table.column_names, table.columns, strict=True))
                for position, found in chunks.items():
                    if (name := stored[position].name) in arrays:
                        found += arrays[name].chunks
                    elif stored[position].in_folders:
                        found.append(_repeated(folder_values(span.name).get(name), count))
                    else:
                        found.append(pa.nulls(count))
                del table, arrays
        while chunks:
            yield (position := next(iter(chunks))), chunks.pop(position)

    def _coded(self, position: int, chunks: list[pa.Array]) -> pa.ChunkedArray:
        stored = self.files.stored[position]
        array = pa.chunked_array(chunks) if stored.in_folders else stored.joined(chunks)
        return array if pa.types.is_dictionary(array.type) else array.dictionary_encode()

    def _catalogue(self, position: int, chunks: list[pa.Array], places: np.ndarray) -> Catalogue:
        stored, array = self.files.stored[position], self._coded(position, chunks)
        try:
            cells, codes = cells_and_codes(array)
        except Unusable as error:
            return Catalogue(None, problem=str(error))
        is_counted = stored.is_text or stored.in_folders or self.condition
        found = Catalogue.counted(cells, codes, places) if is_counted else Catalogue(cells)
        return replace(found, orders=orders_in(array) if array.type.ordered else frozenset()).bounded()

    def _column(self, position: int, chunks: list[pa.Array], types: Types) -> Column:
        stored, style = self.files.stored[position], self.files.styles[position]
        if typed := types.get(position):
            return typed.column(*cells_and_codes(self._coded(position, chunks)))
        if stored.is_number:
            column = Column(floats_from(chunks, sum(map(len, chunks))))
            if not (stored.is_integer and is_too_long(column)):
                return without(column, style)
        array = self._coded(position, chunks) if is_catalogued(stored) else stored.joined(chunks)
        if stored.is_text or stored.in_folders:
            return without(text_from_arrow(array, style), style)
        return without(column_from_arrow(array, style), style)

    def _hashed(self, position: int, chunks: list[pa.Array]) -> Column:
        """A column of names as whole numbers, which are equal just where the names are."""
        stored, na = self.files.stored[position], self.files.styles[position].na
        if not stored.has_words and not stored.in_folders:
            return self._column(position, chunks, {})
        values = []
        for chunk in chunks:
            cells = chunk.cast(pa.large_string())
            cells = pc.utf8_trim_whitespace(cells) if stored.is_text else cells
            is_gap = pc.is_in(cells, pa.array([None, "", *na], cells.type)).to_numpy(zero_copy_only=False)
            values.append(np.where(is_gap, np.nan, name_keys(cells)))
        return Column(np.concatenate(values))


def _repeated(cell: str | None, count: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), pa.array([cell or ""], pa.large_string()))


def learn_reader(
    files: Files, rows: int, roles: Roles, passes: Passes, warnings: list[str]
) -> tuple[PartitionReader, int]:
    """The reader of the roles' columns in a lake of so many rows, and the number that the filter keeps.

    A default predictor that no model can take is removed from ``roles``.
    """

    def catalogues(
        reader: PartitionReader, positions: Sequence[int]
    ) -> tuple[Filtered, dict[int, Catalogue]]:
        listed = [position for position in positions if is_catalogued(files.stored[position])]
        if not listed and not reader.condition:
            return Filtered(rows), {}
        filtered, found = passes.total((partial(reader.catalogues, listed),))
        return filtered, dict(zip(listed, found, strict=True)) if found else {}

    def types(positions: Sequence[int], found: Mapping[int, Catalogue]) -> Types:
        return {
            position: None
            if each.cells is None
            else each.typed(files.stored[position], files.styles[position])
            for position, each in found.items()
            if position in positions
        }

    reader = PartitionReader(files)
    if condition := roles.filter:
        _, found = catalogues(reader, [p for p in condition.columns if not _problem(files, p, {})])
        for position in condition.columns:
            if error := _problem(files, position, found):
                raise error
        reader = PartitionReader(files, condition, types(condition.columns, found))
    filtered, found = catalogues(reader, [p for p in roles.columns if not _problem(files, p, {})])
    if condition:
        warnings += filtered.warnings
        check_filter(condition, warnings, rows, filtered.kept, filtered.unknown)
    for position in roles.columns:
        if error := _problem(files, position, found):
            warnings.append(without_unusable(roles, files.header.names[position], error))
    return replace(reader, types=types(roles.columns, found)), filtered.kept


def _problem(files: Files, position: int, found: Mapping[int, Catalogue]) -> Unusable | None:
    """Why no model can take the column, if that is so."""
    stored, problem = files.stored[position], found[position].problem if position in found else ""
    try:
        if not stored.is_number and not stored.in_folders:
            column_from_arrow(stored.joined([]), files.styles[position])
    except Unusable as error:
        problem = str(error)
    return Unusable(f"{quoted(files.header.names[position])} {problem}") if problem else None
