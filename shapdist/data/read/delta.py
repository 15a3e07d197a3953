"""The rows of one version of a Delta table, from its Parquet files."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa

from shapdist.config.source import Source
from shapdist.data.read.arrow import is_text
from shapdist.data.read.delta_log import Snapshot, TableFile
from shapdist.data.read.file_reader import FEW_ROWS, FileReader
from shapdist.data.read.parquet import ParquetPart, ParquetReader, opened_parts, within
from shapdist.data.read.storage import Storage
from shapdist.data.read.stored import Stored
from shapdist.errors import InputError


@dataclass(frozen=True, eq=False)
class FileView:
    """How a table sees consecutive rows of one of its files.

    Attributes
    ----------
    types : those of the table's columns. An older file may hold a narrower one.
    names : what the file calls each column that it holds. A column that was added later is empty.
    constants : the value of each column by which the table is partitioned.
    deleted : a bit for each of the ``stored_rows`` up to the last that is deleted, packed.
    """

    types: Mapping[str, pa.DataType]
    names: Mapping[str, str]
    constants: Mapping[str, pa.Scalar]
    stored_rows: int
    deleted: bytes

    @property
    def rows(self) -> int:
        """How many of the stored rows the table has."""
        return self.stored_rows - int.from_bytes(self.deleted).bit_count()

    def kept(self) -> np.ndarray:
        """Their places among the stored rows."""
        return np.flatnonzero(self._bits(0, self.stored_rows) == 0)

    def _bits(self, start: int, count: int) -> np.ndarray:
        packed = np.frombuffer(self.deleted[start // 8 :][: count // 8 + 2] + b"\0", np.uint8)
        return np.unpackbits(packed, count=start % 8 + count)[start % 8 :]

    def of_rows(self, start: int, count: int) -> "FileView":
        """The view of some of the stored rows."""
        deleted = np.packbits(self._bits(start, count)).tobytes().rstrip(b"\0") if self.deleted else b""
        return replace(self, stored_rows=count, deleted=deleted)

    def of_columns(self, used: Collection[str]) -> "FileView":
        """The view of some of the columns, which is less to send to a worker."""
        types, names, constants = (
            {name: each[name] for name in used if name in each}
            for each in (self.types, self.names, self.constants)
        )
        return replace(self, types=types, names=names, constants=constants)

    def digest(self) -> str:
        constants = [(name, str(value)) for name, value in self.constants.items()]
        return hashlib.sha256(repr((self.types, self.names, constants)).encode() + self.deleted).hexdigest()

    def in_file(self, columns: Collection[str]) -> list[str]:
        """What the file calls those of these columns that it holds."""
        return [self.names[name] for name in columns if name in self.names]

    def converted(self, name: str, chunk: pa.Array) -> pa.Array:
        """Stored cells in the column's type. Text stays as it is read, which is most often as codes."""
        kind = self.types[name]
        return chunk if is_text(kind) else chunk.cast(kind, safe=not pa.types.is_timestamp(kind))

    def unstored(self, name: str, count: int) -> pa.Array:
        """So many cells of a column that the file does not hold."""
        kind, value = self.types[name], self.constants.get(name)
        if value is None or not value.is_valid:
            return pa.nulls(count, kind)
        if is_text(kind):
            return pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), pa.repeat(value, 1))
        return pa.repeat(value, count)

    def table(self, stored: pa.Table, columns: Collection[str]) -> pa.Table:
        """These columns of the table, from those that were read of the stored rows."""
        if self.deleted and stored.num_columns:
            stored = stored.take(self.kept())
        return pa.table(
            {
                name: self.converted(name, stored[self.names[name]])
                if name in self.names
                else self.unstored(name, self.rows)
                for name in columns
            }
        )


class DeltaReader(ParquetReader):
    """A reader of a version's files as one run of rows, with the names and the types of the table."""

    def __init__(
        self, snapshot: Snapshot, storage: Storage, source: Source, keeps_footers: bool = True
    ) -> None:
        files = {file.name: file for file in snapshot.files}

        def viewed(name: str, opened: Callable[[], IO[bytes]]) -> tuple[ParquetPart, FileView]:
            view = _view(snapshot, files[name], part := ParquetPart("", opened))
            if not keeps_footers:
                part.forget_footer()
            return part, view

        found = opened_parts(
            {name: partial(storage.open, file.entry) for name, file in files.items()}, viewed
        )
        self.parts, self.views = [part for part, _ in found], [view for _, view in found]
        self.count = sum(view.rows for view in self.views)
        self.types = snapshot.types
        self.headers = [name for name in self.types if not name.startswith("__index_level_")]
        FileReader.__init__(self, self.headers, source)
        self.is_checked = len(self.parts) == 1 and self.count <= FEW_ROWS

    def stored(self, position: int) -> Stored:
        name = self.headers[position]
        return Stored(name, frozenset({self.types[name]} - {pa.null()}), False, False, False)

    def chunks(self, name: str, rows: np.ndarray | None) -> Iterator[pa.Array]:
        start = 0
        for part, view in zip(self.parts, self.views, strict=True):
            own = within(rows, start, count := view.rows)
            start += count
            if name not in view.names:
                yield view.unstored(name, count if own is None else len(own))
                continue
            if view.deleted:
                own = view.kept() if own is None else view.kept()[own]
            yield from (view.converted(name, chunk) for chunk in part.chunks(view.names[name], own))


def _view(snapshot: Snapshot, file: TableFile, part: ParquetPart) -> FileView:
    fields = part.footer.schema
    numbers = ((field.name, (field.metadata or {}).get(b"PARQUET:field_id")) for field in fields)
    known: dict[str | int, str] = {int(number): name for name, number in numbers if number}
    if not known and any(isinstance(mark, int) for mark in snapshot.marks.values()):
        raise InputError("maps its columns by number, but has a file without such numbers. Write it again.")
    # Names in a Delta table have no letter case, and a file that was converted to one may spell them so.
    known |= {name.casefold(): name for name in fields.names}
    names = {}
    for name, mark in snapshot.marks.items():
        stored = known.get(mark.casefold() if isinstance(mark, str) else mark)
        # No model takes a list or a record, so their cells are never needed.
        if stored and name not in file.constants and not pa.types.is_nested(snapshot.types[name]):
            names[name] = stored
    return FileView(snapshot.types, names, file.constants, part.rows, file.deleted).of_rows(0, part.rows)
