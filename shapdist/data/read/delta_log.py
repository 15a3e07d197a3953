"""What a Delta table's log says of one version: its columns, its files and their deleted rows.

The log is read by `deltalake`, and the files as any other Parquet, so a worker does not need that library.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from shapdist.config.source import Source
from shapdist.config.wording import listed, quoted, without_credentials
from shapdist.data.read.reader import Unreachable
from shapdist.data.read.storage import Entry, Storage
from shapdist.errors import InputError

if TYPE_CHECKING:
    from deltalake import DeltaTable

# The features of the protocol under which the rows are read rightly. Any other is refused.
_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantShredding"),
}
_EXPORT = "Export the table as plain Parquet."


@dataclass(frozen=True)
class TableFile:
    """One of a version's files.

    Attributes
    ----------
    name : its path within the table's folder.
    constants : the value of each column by which the table is partitioned, which the file does not hold.
    deleted : a bit for each row up to the last that is deleted, packed.
    """

    name: str
    entry: Entry
    constants: Mapping[str, pa.Scalar]
    deleted: bytes


@dataclass(frozen=True)
class Snapshot:
    """One version of a table.

    Attributes
    ----------
    marks : how the files know each column: by a name, which under column mapping is not the table's, or by
        the number of its field.
    files : in the order of their partitions, and then of their writing.
    """

    version: int
    types: Mapping[str, pa.DataType]
    marks: Mapping[str, str | int]
    files: list[TableFile]


def latest_version(source: Source) -> tuple[str, int]:
    """The table's identity, which is new if it is dropped and made again, and its latest version."""
    table = _opened(Storage(source.place), None)
    return str(table.metadata().id), table.version()


def snapshot_of(source: Source, storage: Storage) -> Snapshot:
    """The source's version of the table, or else the latest."""
    table = _opened(storage, source.version)
    with _explained():
        features = {name.removesuffix("-preview") for name in table.protocol().reader_features or ()}
        if unknown := sorted(features - _FEATURES):
            raise InputError(f"uses the Delta feature {listed(unknown)}, which is not read. {_EXPORT}")
        fields = table.schema().fields
        mode = table.metadata().configuration.get("delta.columnMapping.mode", "none").lower()
        key = {"name": "delta.columnMapping.physicalName", "id": "delta.columnMapping.id"}.get(mode)
        marks = {field.name: field.metadata[key] if key else field.name for field in fields}
        types = {field.name: field.type for field in pa.schema(table.schema().to_arrow())}
        deleted = _deleted_rows(table) if "deletionVectors" in features else {}
        return Snapshot(table.version(), types, marks, _files(table, storage, types, deleted))


def _opened(storage: Storage, version: int | None) -> "DeltaTable":
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise InputError('a Delta table needs deltalake. Install "shapdist[delta]".') from None
    if storage.is_web:
        raise InputError("a Delta table is read from a disk or from object storage, and not by HTTP.")
    # Our own requests say better than the library's what is wrong with a path or with credentials.
    try:
        storage.entry()
    except InputError as error:
        raise Unreachable(str(error)) from None
    if not storage.names(f"{storage.path.rstrip('/')}/_delta_log"):
        raise Unreachable(
            "is no Delta table, since it has no _delta_log. Give the table's own folder; or give plain "
            "Parquet as data: PATH."
        )
    with _explained():
        table = DeltaTable(storage.path if storage.is_local else storage.url)
        if version is None or version == table.version():
            return table
    if version > table.version():
        raise InputError(f"has no version {version}. Its latest is {table.version()}.")
    with _explained(f"Its log may no longer go back to version {version}. Give a later one."):
        table.load_as_version(version)
    return table


@contextmanager
def _explained(fix: str = "Check that the table is whole, and that you may read it.") -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The library raises errors of many kinds, some of them plain Exceptions.
        cause = without_credentials(" ".join(str(error).split()))[:300].rstrip(".")
        raise InputError(f"its log cannot be read: {cause}. {fix}") from None


def _deleted_rows(table: "DeltaTable") -> dict[str, bytes]:
    """The packed bits of the deleted rows, by the file's path within the table."""
    root, found = unquote(table.table_uri).rstrip("/") + "/", {}
    for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            is_deleted = ~kept.values.to_numpy(zero_copy_only=False)
            found[unquote(uri).removeprefix(root)] = np.packbits(is_deleted).tobytes()
    return found


def _files(
    table: "DeltaTable", storage: Storage, types: Mapping[str, pa.DataType], deleted: Mapping[str, bytes]
) -> list[TableFile]:
    actions, columns = pa.table(table.get_add_actions(flatten=True)), table.metadata().partition_columns
    if not len(actions):
        return []
    # The log's own order changes with each checkpoint, and a seed's replicates depend on the rows' order.
    order = [*(f"partition.{name}" for name in columns), "modification_time", "path"]
    actions = actions.select(order).sort_by([(key, "ascending") for key in order])
    values = {name: actions[f"partition.{name}"].cast(types[name]) for name in columns}
    root = storage.path.rstrip("/") + "/"
    entries = {entry.path.removeprefix(root): entry for entry in storage.entries()}
    files = []
    for row, name in enumerate(map(unquote, actions["path"].to_pylist())):
        if "://" in name or name.startswith(("/", "file:")):
            raise InputError(f"has files outside its folder, as a shallow clone does. {_EXPORT}")
        if name not in entries:
            raise InputError(
                f"version {table.version()} needs the file {quoted(name, 200)}, which is gone. VACUUM "
                "deletes the files of old versions. Give a later version, or restore the file."
            )
        constants = {column: own[row] for column, own in values.items()}
        files.append(TableFile(name, entries[name], constants, deleted.get(name, b"")))
    if deleted.keys() - {file.name for file in files}:
        raise InputError(f"has deletion vectors that match none of its files. {_EXPORT}")
    return files
