"""From a path or URL to a reader."""

import csv
import lzma
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryDirectory

import pyarrow as pa

from shapdist.config.source import Source
from shapdist.config.wording import without_credentials
from shapdist.data.read.delta import DeltaReader
from shapdist.data.read.delta_log import snapshot_of
from shapdist.data.read.feather import FeatherReader
from shapdist.data.read.folders import data_files, is_parquet, passed_over, refuse_table_above
from shapdist.data.read.formats import layers_of, unpacked
from shapdist.data.read.parquet import ParquetReader
from shapdist.data.read.reader import Reader
from shapdist.data.read.storage import Entry, Storage
from shapdist.errors import InputError


@contextmanager
def errors_naming(source: Source) -> Iterator[None]:
    """Put the file's path, without credentials, before each line of an InputError raised in the block."""
    try:
        yield
    except InputError as error:
        is_url = "://" in source.place
        place = without_credentials(source.place.replace(" ", "%20")) if is_url else source.place
        raise type(error)("\n".join(f"{place}: {line}" for line in str(error).splitlines())) from None


@contextmanager
def open_reader(source: Source, wanted: Collection[str]) -> Iterator[Reader]:
    """A reader of the source, which refuses a file that changes before the block ends.

    ``wanted`` holds case-folded names of columns, which help to find the header.
    """
    if source.database:
        from shapdist.data.read.database import QueryReader

        yield QueryReader(source)
        return
    with explained(source):
        storage = Storage(source.place)
        if source.delta:
            # A table's files are never written again, so its version cannot change while it is read.
            yield DeltaReader(snapshot_of(source, storage), storage, source)
            return
        if listing := parquet_listing(storage):
            with listing.unchanged():
                yield listing.reader(source)
        elif storage.is_web:
            # A download is one answer of the server, and so one version.
            with _file_reader(storage, Entry(storage.path, is_folder=False), source, wanted) as reader:
                yield reader
        else:
            entry = storage.entry()
            with _unchanged(entry, storage.entry), _file_reader(storage, entry, source, wanted) as reader:
                yield reader


@dataclass(frozen=True)
class Listing:
    """The versions of a Parquet file, or of a folder's Parquet files.

    Attributes
    ----------
    files : by their paths within the folder. A file alone has the empty path.
    others : the names of the folder's other files.
    """

    storage: Storage
    files: dict[str, Entry]
    others: Sequence[str] = ()

    def reader(self, source: Source, keeps_footers: bool = True) -> ParquetReader:
        openers = {name: partial(self.storage.open, file) for name, file in self.files.items()}
        reader = ParquetReader(openers, source, keeps_footers)
        reader.warnings += passed_over(self.others)
        return reader

    def unchanged(self) -> AbstractContextManager[None]:
        """Refuse the data if the files are no longer these at the end of the block."""
        storage = self.storage
        return _unchanged(
            list(self.files.values()),
            lambda: [storage.entry()] if "" in self.files else data_files(storage)[0],
        )


def parquet_listing(storage: Storage) -> Listing | None:
    """None for any other data, and on the web, where a file cannot be read in parts."""
    if storage.is_web:
        return None
    if _is_folder(storage, entry := storage.entry()):
        refuse_table_above(storage)
        files, others = data_files(storage)
        return Listing(
            storage, {file.path.removeprefix(storage.path).lstrip("/"): file for file in files}, others
        )
    return Listing(storage, {"": entry}) if entry.size and is_parquet(storage, entry) else None


@dataclass(frozen=True)
class OpenedParquet:
    """A listing and its reader, which has kept the footers that it has read."""

    listing: Listing
    reader: ParquetReader

    @contextmanager
    def reading(self, source: Source) -> Iterator[Reader]:
        """As `open_reader`."""
        with explained(source), self.listing.unchanged():
            yield self.reader.view()


def _is_folder(storage: Storage, entry: Entry) -> bool:
    # In a store, an empty file may mark a folder of the same name.
    return entry.is_folder or (not entry.size and bool(storage.entries()))


@contextmanager
def _unchanged(before: object, now: Callable[[], object]) -> Iterator[None]:
    """Refuse the data if ``now()`` differs from ``before`` at the end of the block.

    Columns are read one by one, so a change in between would pair the rows of two versions.
    """
    try:
        yield
    finally:
        # After an error too, since the change may be its cause.
        if now() != before:
            raise InputError("changed while it was being read. Try again once it is written.") from None


@contextmanager
def explained(source: Source) -> Iterator[None]:
    """Turn the errors of libraries in the block into InputErrors that say what to do."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"is not {source.encoding or 'UTF-8'} text. Save it as UTF-8, or give data its encoding, as in "
            "data: {path: …, encoding: windows-1252}; Excel's Unicode text is utf-16."
        ) from None
    except FileNotFoundError:
        raise InputError("there is no such file, or it cannot be reached. Check the path.") from None
    except (
        OSError,
        EOFError,
        csv.Error,
        pa.ArrowInvalid,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        cause = without_credentials(str(getattr(error, "strerror", None) or error))[:300].rstrip(".")
        raise InputError(f"cannot be read: {cause}. Check that it is whole and can be opened.") from None


@contextmanager
def _file_reader(storage: Storage, entry: Entry, source: Source, wanted: Collection[str]) -> Iterator[Reader]:
    """A reader of one file, which is first downloaded and unpacked if need be, as it is opened often."""
    with ExitStack() as stack:

        def scratch_file() -> str:
            return os.path.join(stack.enter_context(TemporaryDirectory()), "data")

        path, name = entry.path, entry.path.partition("?")[0] if storage.is_web else entry.path
        if not storage.is_local:
            storage.download(entry, path := scratch_file())
        compression, found = layers_of(path, name)
        if compression and found != "text":
            with unpacked(path, compression) as packed, open(path := scratch_file(), "wb") as plain:
                shutil.copyfileobj(packed, plain, 1 << 22)
            compression, found = layers_of(path, name)
        yield _local_reader(path, compression, found, source, wanted)


def _local_reader(
    path: str, compression: str | None, found: str, source: Source, wanted: Collection[str]
) -> Reader:
    if found == "text":
        from shapdist.data.read.delimited import DelimitedReader

        return DelimitedReader(partial(unpacked, path, compression), source, wanted)
    if compression:
        raise InputError("is compressed several times over. Unpack it.")
    if found == "parquet":
        return ParquetReader({"": partial(pa.OSFile, path)}, source)
    if found == "feather":
        return FeatherReader(path, source)
    if found == "workbook":
        from shapdist.data.read.excel import ExcelReader

        return ExcelReader(path, source, wanted)
    from shapdist.data.read.labelled import LabelledReader

    return LabelledReader(path, found, source)
