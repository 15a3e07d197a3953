"""Opening a lake: what its listing and its footers tell, before any row is read."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shapdist.config.data_spec import DataSpec
from shapdist.config.source import Source
from shapdist.config.wording import without_credentials
from shapdist.data.column import Column
from shapdist.data.lake.partitions import Partition, partitions_of
from shapdist.data.read.cells import Style
from shapdist.data.read.delta import DeltaReader
from shapdist.data.read.delta_log import snapshot_of
from shapdist.data.read.files import OpenedParquet, errors_naming, explained, parquet_listing
from shapdist.data.read.folders import is_parquet
from shapdist.data.read.parquet import ParquetReader
from shapdist.data.read.reader import Reader
from shapdist.data.read.storage import Entry, Storage
from shapdist.data.read.stored import Stored
from shapdist.data.terms.roles import roles_of
from shapdist.errors import InputError

# A partition has about so many rows, or fewer where their columns would take more than so many bytes.
PARTITION_ROWS = 500_000
PARTITION_BYTES = 90_000_000
_MOST_KEPT_FOOTERS = 64


class Unseen(InputError):
    """A process cannot read the lake that the driver has opened. The message quotes no data."""


class Header(Reader):
    """The names of a lake's columns, against which terms are parsed."""

    def column(self, position: int, rows: np.ndarray | None = None) -> Column:
        raise TypeError("A lake's columns are read by partition.")


@dataclass(frozen=True)
class Files:
    """Where a lake is, and how the columns in use are stored and written, by their positions."""

    source: Source = field(repr=False)
    url: str = field(repr=False)
    header: Header
    stored: Mapping[int, Stored]
    styles: Mapping[int, Style]


@dataclass(frozen=True)
class AccessCheck:
    """Called in another process, it raises `Unseen` unless that has these versions of these files."""

    source: Source = field(repr=False)
    url: str = field(repr=False)
    files: tuple[Entry, ...]

    def __call__(self) -> None:
        try:
            with errors_naming(self.source), explained(self.source):
                storage = Storage(self.url)
                for file in self.files:
                    if not storage.is_current(file) or not is_parquet(storage, file):
                        raise InputError("is not there, or is not the same as where the run was started.")
        except InputError as error:
            raise Unseen(str(error)) from None


@dataclass(frozen=True)
class Lake:
    """The versions of a Parquet file, or of a folder's files, that were there when it was opened.

    Attributes
    ----------
    partitions : they depend on the files and on the columns in use alone.
    rows : before any filter.
    row_bytes : what the columns in use take in memory, for each row.
    digest : of the files' names and versions.
    is_searched : it is one small file, whose rows are searched for totals and headers.
    opened : where the files are few, it reads their rows into memory without reading the footers again.
    """

    files: Files
    partitions: Sequence[Partition]
    rows: int
    row_bytes: int
    digest: str
    check_access: AccessCheck
    is_searched: bool
    opened: OpenedParquet | None = field(repr=False)

    def anonymous(self) -> "Lake":
        """The same lake without the credentials in its URL, for workers that must bring their own."""
        source = self.files.source.at(without_credentials(self.files.source.place))
        files = replace(self.files, source=source, url=without_credentials(self.files.url))
        return replace(
            self, files=files, check_access=AccessCheck(source, files.url, self.check_access.files)
        )


def open_lake(spec: DataSpec) -> Lake | None:
    """The source as a lake, or None if it is no Delta table, Parquet file or folder that is read in parts."""
    if (source := spec.source) is None or source.database:
        return None
    with errors_naming(source), explained(source):
        storage = Storage(source.place)
        reader: ParquetReader
        opened = None
        if source.delta:
            snapshot = snapshot_of(source, storage)
            source = source.model_copy(update={"version": snapshot.version})
            entries = {file.name: file.entry for file in snapshot.files}
            reader = DeltaReader(snapshot, storage, source, keeps_footers=False)
        elif listing := parquet_listing(storage):
            entries, are_few = listing.files, len(listing.files) <= _MOST_KEPT_FOOTERS
            reader = listing.reader(source, keeps_footers=are_few)
            opened = OpenedParquet(listing, reader) if are_few else None
        else:
            return None
        # A worker may have another working directory.
        files = _files(spec, source, storage.path if storage.is_local else storage.url, reader)
    sizes = [
        (name, file, part.sizes) for (name, file), part in zip(entries.items(), reader.parts, strict=True)
    ]
    versions: list[object] = [(name, file.size, file.version) for name, file in entries.items()]
    views = {}
    if isinstance(reader, DeltaReader):
        used = [stored.name for stored in files.stored.values()]
        views = {name: view.of_columns(used) for name, view in zip(entries, reader.views, strict=True)}
        # The log can delete rows and rename columns without a change to any file.
        versions += [view.digest() for view in reader.views]
    row_bytes = sum(2 if stored.has_words else 8 for stored in files.stored.values())
    partitions = partitions_of(sizes, min(PARTITION_ROWS, PARTITION_BYTES // max(row_bytes, 1)), views)
    digest = hashlib.sha256(repr(versions).encode()).hexdigest()
    found = list(entries.values())
    check = AccessCheck(source, files.url, tuple(dict.fromkeys(found[:1] + found[-1:])))
    return Lake(files, partitions, reader.count, row_bytes, digest, check, reader.is_checked, opened)


def _files(spec: DataSpec, source: Source, url: str, reader: ParquetReader) -> Files:
    header = Header(reader.names)
    header.warnings = list(reader.warnings)
    used, codes = list(range(len(reader.names))), set()
    if not spec.stack:
        roles = roles_of(spec.terms, spec.response.family, header)
        used, codes = roles.columns_read, roles.codes
    styles = {position: replace(reader.style_of(position), is_code=position in codes) for position in used}
    return Files(source, url, header, {position: reader.stored(position) for position in used}, styles)
