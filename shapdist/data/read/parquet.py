"""Parquet files and partitioned folders, read a column and a row group at a time."""

import base64
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import IO, NamedTuple, Self, TypeVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shapdist.config.source import Source
from shapdist.data.column import Column, code_type
from shapdist.data.read.arrow import column_from_arrow, floats_from, is_text, is_too_long, text_from_arrow
from shapdist.data.read.cells import Style, column_from_cells
from shapdist.data.read.file_reader import FEW_ROWS, FileReader
from shapdist.data.read.reader import UNEVEN
from shapdist.data.read.stored import Stored
from shapdist.errors import InputError

Part = TypeVar("Part")
_FOOTERS_AT_ONCE = 16


class _Footer(NamedTuple):
    metadata: pq.FileMetaData
    schema: pa.Schema
    leaves: dict[tuple[str, ...], int]


class ParquetPart:
    """One file. A folder on its path that is named key=value gives it the column ``key``.

    A footer takes some 50 kB, and is not kept where only the columns' types and the rows' number are wanted.
    """

    def __init__(self, path: str, opened: Callable[[], IO[bytes]], keeps_footer: bool = True) -> None:
        self.opened, self.partition = opened, folder_values(path)
        self._footer: _Footer | None = None
        self.types = dict(zip((schema := self.footer.schema).names, schema.types, strict=True))
        metadata = self.footer.metadata
        self.sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self.rows = metadata.num_rows
        # The order is that of the dictionary of text, and is stored nowhere else.
        ordered = [name for name, kind in self.types.items() if getattr(kind, "ordered", False)]
        self.lost_orders = [name for name in ordered if not self.has_dictionary(name)]
        if not keeps_footer:
            self.forget_footer()

    def forget_footer(self) -> None:
        self._footer = None

    @property
    def footer(self) -> _Footer:
        if self._footer is None:
            with self.opened() as file:
                reader = _reader(file)
                leaves = {tuple(names): index for index, names in enumerate(reader.reader.column_paths)}
                self._footer = _Footer(reader.metadata, reader.schema_arrow, leaves)
        return self._footer

    def stored_chunk(self, name: str, group: int) -> pq.ColumnChunkMetaData:
        return self.footer.metadata.row_group(group).column(self.footer.leaves[name,])

    def has_dictionary(self, name: str, groups: Iterable[int] | None = None) -> bool:
        """Whether each of these row groups, or of all, holds the column as a dictionary and codes."""
        filled = (group for group in groups or range(len(self.sizes)) if self.sizes[group])
        stored = (" ".join(self.stored_chunk(name, group).encodings) for group in filled)
        return all("DICTIONARY" in encodings and "DELTA" not in encodings for encodings in stored)

    def reader(
        self, file: IO[bytes], names: Sequence[str], as_codes: Callable[[str], bool], buffer_size: int = 0
    ) -> pq.ParquetFile:
        """A reader of these columns of the opened file. ``as_codes`` says how to read one of text."""
        types = {name: self.types[name] for name in names if name in self.types}
        categoricals = [name for name, kind in types.items() if pa.types.is_dictionary(kind)]
        coded = list(filter(as_codes, categoricals + [name for name in types if is_text(types[name])]))
        metadata = self.footer.metadata
        metadata = metadata if set(categoricals) <= set(coded) else _without_arrow_types(metadata)
        return _reader(file, metadata=metadata, read_dictionary=coded or None, buffer_size=buffer_size)

    def chunks(self, name: str, rows: np.ndarray | None) -> Iterator[pa.Array]:
        """The column in these of the file's rows."""
        is_stored, start = name in self.types, 0
        with self.opened() as file:
            reader = self.reader(file, [name], self.has_dictionary)
            for group, size in enumerate(self.sizes):
                kept = within(rows, start, size)
                start += size
                if not is_stored or (kept is not None and not len(kept)):
                    yield pa.nulls(size if kept is None else len(kept))
                    continue
                array = reader.read_row_group(group, [name], use_threads=False).column(name)
                if len(array) != size:
                    raise InputError(UNEVEN)
                yield from (array if kept is None else array.take(kept)).chunks


class ParquetReader(FileReader):
    """A reader of one or more files as one run of rows. ``files`` opens each, by its path in the folder."""

    def __init__(
        self, files: Mapping[str, Callable[[], IO[bytes]]], source: Source, keeps_footers: bool = True
    ) -> None:
        self.parts = opened_parts(files, partial(ParquetPart, keeps_footer=keeps_footers))
        self.count = sum(part.rows for part in self.parts)
        self.categoricals = _categoricals(self.parts[0].footer)
        first = self.parts[0].footer.schema.names
        later = dict.fromkeys(name for part in self.parts for name in part.types)
        later |= dict.fromkeys(name for part in self.parts for name in part.partition)
        headers = first + [name for name in later if name not in self.parts[0].types]
        self.headers = [name for name in headers if not name.startswith("__index_level_")]
        super().__init__(self.headers, source)
        self.is_checked = len(self.parts) == 1 and self.count <= FEW_ROWS

    def stored(self, position: int) -> Stored:
        name = self.headers[position]
        holders = [part for part in self.parts if name in part.types]
        kinds = frozenset(part.types[name] for part in holders) - {pa.null()}
        is_coded = bool(kinds) and all(map(pa.types.is_dictionary, kinds))
        is_kept = is_coded and not any(name in part.lost_orders for part in holders)
        has_lost_order = self.categoricals.get(name, False) and not is_kept
        return Stored(name, kinds, not holders, name in self.categoricals, has_lost_order)

    @cached_property
    def _held_chunks(self) -> dict[str, list[pa.Array]]:
        return {}

    def holding(self, positions: Sequence[int], codes: Collection[int]) -> Self:
        # Stored cells are the same whether or not they serve as codes, so all holders share them.
        for stored in map(self.stored, positions):
            if not stored.in_folders and stored.name not in self._held_chunks:
                self._held_chunks[stored.name] = list(self.chunks(stored.name, None))
        return super().holding(positions, codes)

    def bytes_held(self, positions: Collection[int]) -> int:
        return 8 * self.count * len(positions)

    def read(self, position: int, rows: np.ndarray | None) -> Column:
        stored, style = self.stored(position), self.style_of(position)
        column = (self._from_folders if stored.in_folders else self._from_files)(stored, style, rows)
        if self.count > FEW_ROWS:
            pa.default_memory_pool().release_unused()
        return stored.as_noted(column)

    def _from_files(self, stored: Stored, style: Style, rows: np.ndarray | None) -> Column:
        if stored.is_number:
            count = self.count if rows is None else len(rows)
            column = Column(floats_from(self._cells(stored.name, rows), count))
            if not (stored.is_integer and is_too_long(column)):
                return column
        if stored.is_text:
            # Every row is read, so that a message can name a cell's row.
            return text_from_arrow(stored.joined(self._cells(stored.name, None)), style, rows)
        return column_from_arrow(stored.joined(self._cells(stored.name, rows)), style)

    def _cells(self, name: str, rows: np.ndarray | None) -> Iterator[pa.Array]:
        """The column in these rows: from memory if it is held, and else from the files."""
        if name not in self._held_chunks:
            yield from self.chunks(name, rows)
            return
        start = 0
        for chunk in self._held_chunks[name]:
            kept = within(rows, start, len(chunk))
            start += len(chunk)
            yield chunk if kept is None else chunk.take(kept) if len(kept) else pa.nulls(0)

    def chunks(self, name: str, rows: np.ndarray | None) -> Iterator[pa.Array]:
        """The column in these rows, or in all."""
        start = 0
        for part in self.parts:
            yield from part.chunks(name, within(rows, start, part.rows))
            start += part.rows

    def _from_folders(self, stored: Stored, style: Style, rows: np.ndarray | None) -> Column:
        cells = pa.array([part.partition.get(stored.name) for part in self.parts], pa.string())
        files = np.arange(len(cells), dtype=code_type(len(cells)))
        codes = np.repeat(files, [part.rows for part in self.parts])
        return column_from_cells(cells, codes, folders_style(style), rows)


def opened_parts(files: Mapping[str, Callable[[], IO[bytes]]], part: Callable[..., Part]) -> list[Part]:
    """The files with their footers read, several at once, as a store takes long to answer."""
    if len(files) <= _FOOTERS_AT_ONCE:
        return list(map(part, files, files.values()))
    with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
        return list(pool.map(part, files, files.values()))


def folder_values(path: str) -> dict[str, str | None]:
    """The columns that a file has from the folders on its path."""
    pairs = [folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder]
    return {
        unquote(key): None if cell == "__HIVE_DEFAULT_PARTITION__" else unquote(cell) for key, cell in pairs
    }


def folders_style(style: Style) -> Style:
    """How a column's cells are written in the names of folders."""
    return replace(style, typed=False, decimal=".")


def _reader(file: IO[bytes], **options: object) -> pq.ParquetFile:
    # Spark's timestamps would otherwise be nanoseconds, in which 9999-12-31 wraps round to the past.
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="us", pre_buffer=False, **options)


def _without_arrow_types(metadata: pq.FileMetaData) -> pq.FileMetaData:
    """The metadata without Arrow's types, since Arrow cannot read a delta-encoded categorical as codes."""
    metadata.write_metadata_file(footer := pa.BufferOutputStream())
    renamed = footer.getvalue().to_pybytes().replace(b"ARROW:schema", b"ARROW:unused")
    return pq.read_metadata(pa.BufferReader(renamed))


def within(rows: np.ndarray | None, start: int, size: int) -> np.ndarray | None:
    """Those of the rows that lie in this stretch, counted from its start."""
    return None if rows is None else rows[slice(*np.searchsorted(rows, [start, start + size]))] - start


def _categoricals(footer: _Footer) -> dict[str, bool]:
    """Whether each categorical is ordered. Parquet has no such type, so its writers leave notes."""
    found = {
        entry["name"]: bool((entry.get("metadata") or {}).get("ordered"))
        for entry in (footer.schema.pandas_metadata or {}).get("columns", [])
        if entry["pandas_type"] == "categorical"
    }
    if note := (footer.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(note)))
        found |= {field.name: True for field in schema if getattr(field.type, "ordered", False)}
    return found
