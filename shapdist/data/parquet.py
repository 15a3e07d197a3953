"""Parquet files and partitioned folders, read a column and a row group at a time."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shapdist.data.arrow import (
    column_from_arrow,
    floats_from,
    is_number,
    is_text,
    is_too_long,
    text_from_arrow,
)
from shapdist.data.cells import Style, column_from_cells
from shapdist.data.column import Column, code_type
from shapdist.data.table import Table, Unusable


class ParquetTable(Table):
    """The files end to end. A folder named key=value gives its files the column ``key``."""

    def __init__(self, filesystem: Any, root: str, paths: list[str], style: Style) -> None:
        self.filesystem, self.paths, self.style = filesystem, paths, style
        self.metadata = [pq.read_metadata(path, filesystem=filesystem) for path in paths]
        self.schemas = [metadata.schema.to_arrow_schema() for metadata in self.metadata]
        self.partitions = [_partition(path.removeprefix(root)) for path in paths]
        from_pandas = self.schemas[0].pandas_metadata or {}
        # Parquet itself keeps only a text categorical; pandas' note tells of the others.
        self.categoricals = {
            entry["name"] for entry in from_pandas.get("columns", []) if entry["pandas_type"] == "categorical"
        }
        later = dict.fromkeys(name for names in self.schemas for name in names.names)
        later |= dict.fromkeys(name for partition in self.partitions for name in partition)
        headers = self.schemas[0].names + [name for name in later if name not in self.schemas[0].names]
        self.headers = [name for name in headers if not name.startswith("__index_level_")]
        super().__init__(self.headers)

    def column(self, position: int, rows: np.ndarray | None = None) -> Column:
        name = self.headers[position]
        kinds = {schema.field(name).type for schema in self.schemas if name in schema.names}
        column = self._stored(name, kinds - {pa.null()}, rows) if kinds else self._from_folders(name, rows)
        pa.default_memory_pool().release_unused()
        return column.as_factor() if name in self.categoricals and not column.is_factor else column

    def _stored(self, name: str, kinds: set[pa.DataType], rows: np.ndarray | None) -> Column:
        if all(map(is_number, kinds)):
            count = sum(metadata.num_rows for metadata in self.metadata) if rows is None else len(rows)
            column = Column(floats_from(self._chunks(name, rows), count))
            if not (kinds and all(map(pa.types.is_integer, kinds)) and is_too_long(column)):
                return column
        if all(is_text(getattr(kind, "value_type", kind)) and not pa.types.is_nested(kind) for kind in kinds):
            ordered = all(getattr(kind, "ordered", False) for kind in kinds)
            kind = pa.dictionary(pa.int32(), pa.string(), ordered)
            if not all(map(pa.types.is_dictionary, kinds)):
                # Every row is read, so that a message can name a cell's row.
                return text_from_arrow(self._array(name, None, kind), self.style, rows)
        else:
            try:
                schemas = [pa.schema({name: kind}) for kind in kinds]
                kind = pa.unify_schemas(schemas, promote_options="permissive").field(name).type
            except pa.ArrowException:
                found = " and ".join(sorted(map(str, kinds)))
                raise Unusable(f"is {found} in different files. Write them all with one type.") from None
        return column_from_arrow(self._array(name, rows, kind), self.style)

    def _array(self, name: str, rows: np.ndarray | None, kind: pa.DataType) -> pa.ChunkedArray:
        return pa.chunked_array([chunk.cast(kind) for chunk in self._chunks(name, rows)], kind)

    def _chunks(self, name: str, rows: np.ndarray | None) -> Iterator[pa.Array]:
        start = 0
        for path, metadata, schema in zip(self.paths, self.metadata, self.schemas, strict=True):
            is_stored = name in schema.names
            as_codes = [name] if is_stored and is_text(schema.field(name).type) else None
            with pq.ParquetFile(
                path, filesystem=self.filesystem, metadata=metadata, read_dictionary=as_codes
            ) as file:
                for group in range(metadata.num_row_groups):
                    size = metadata.row_group(group).num_rows
                    start += size
                    kept = None
                    if rows is not None:
                        kept = rows[slice(*np.searchsorted(rows, [start - size, start]))] - (start - size)
                    if not is_stored or (kept is not None and not len(kept)):
                        yield pa.nulls(size if kept is None else len(kept))
                        continue
                    array = file.read_row_group(group, [name], use_threads=False).column(name)
                    yield from (array if kept is None else array.take(kept)).chunks

    def _from_folders(self, name: str, rows: np.ndarray | None) -> Column:
        cells = pa.array([partition.get(name) for partition in self.partitions], pa.string())
        files = np.arange(len(cells), dtype=code_type(len(cells)))
        codes = np.repeat(files, [metadata.num_rows for metadata in self.metadata])
        return column_from_cells(cells, codes, Style(typed=False, decimal=".", na=self.style.na), rows)


def _partition(path: str) -> dict[str, str | None]:
    pairs = [folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder]
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
    }
