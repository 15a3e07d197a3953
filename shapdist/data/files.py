"""From a path or URL to a table."""

import csv
import lzma
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

import fsspec
import numpy as np
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression

from shapdist.config.schema import Source
from shapdist.config.wording import counted, listed, nearest, quoted, without_credentials
from shapdist.data.arrow import column_from_arrow
from shapdist.data.cells import Style
from shapdist.data.column import Column
from shapdist.data.table import Table
from shapdist.errors import InputError

_PARQUET = (".parquet", ".pq", ".parq")
_FEATHER = (".feather", ".arrow", ".ipc")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LABELLED = (".sav", ".zsav", ".dta", ".sas7bdat", ".xpt")
_UNREAD = (".json", ".jsonl", ".xml", ".html", ".pdf", ".rds", ".rdata", ".rda", ".pkl", ".pickle", ".yaml")
_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


@contextmanager
def opened(source: Source, wanted: Collection[str]) -> Iterator[Table]:
    """The source's table. Whatever is refused while it is in use names the file."""
    try:
        with _explained(source), ExitStack() as stack:
            yield _table_at(source, wanted, stack)
    except InputError as error:
        place = without_credentials(source.path)
        raise InputError("\n".join(f"{place}: {line}" for line in str(error).splitlines())) from None


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    """Say what the readers' own errors mean for the user."""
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


def _table_at(source: Source, wanted: Collection[str], stack: ExitStack) -> Table:
    """The ``wanted`` names, case-folded, help to find the header."""
    try:
        filesystem, path = fsspec.url_to_fs(source.path)
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot be opened: {without_credentials(str(error))}") from None
    is_local, is_web = isinstance(filesystem, LocalFileSystem), path.startswith(("http://", "https://"))
    style = Style(decimal=source.decimal, na=tuple(source.na or ()))
    name = PurePosixPath(path.split("?")[0].lower() if is_web else path.lower())
    is_compressed = name.suffix in _ARROW_CODECS or infer_compression(name.name)
    suffix = PurePosixPath(name.stem).suffix if is_compressed else name.suffix
    is_folder = not is_web and not filesystem.isfile(path)
    if suffix in _UNREAD:
        raise InputError(f"{suffix} files are not read. Save the data as Parquet, CSV or Excel.")
    # Only Parquet in a store can be read in parts. Anything else is fetched once, and opened several times.
    if is_web or not (is_local or is_folder or suffix in _PARQUET):
        copy = os.path.join(stack.enter_context(TemporaryDirectory()), "data")
        with filesystem.open(path, block_size=0 if is_web else None) as remote, open(copy, "wb") as local:
            shutil.copyfileobj(remote, local, 1 << 22)
        path, is_local = copy, True

    def stream() -> IO[bytes]:
        if name.suffix == ".zip":
            return _only_member(path)
        if name.suffix in _ARROW_CODECS or not (is_compressed or suffix in _LABELLED + _WORKBOOKS):
            return pa.input_stream(path, _ARROW_CODECS.get(name.suffix))
        return LocalFileSystem().open(path, compression=infer_compression(name.name))

    if is_folder or suffix in _PARQUET:
        from shapdist.data.parquet import ParquetTable

        paths = _parquet_files(filesystem, path) if is_folder else [path]
        return ParquetTable(None if is_local else filesystem, path, paths, style)
    if suffix in _FEATHER:
        return FeatherTable(stream, style)
    if suffix in _WORKBOOKS:
        from shapdist.data.excel import ExcelTable

        with stream() as file:
            return ExcelTable(file, source, wanted)
    if suffix in _LABELLED:
        from shapdist.data.labelled import LabelledTable

        return LabelledTable(stream, suffix, source)
    from shapdist.data.delimited import DelimitedTable

    return DelimitedTable(stream, source, wanted)


class FeatherTable(Table):
    def __init__(self, opened: Callable[[], IO[bytes]], style: Style) -> None:
        self.opened, self.style = opened, style
        with opened() as file:
            super().__init__(pa.ipc.open_file(file).schema.names)
        self.names = ["" if name.startswith("__index_level_") else name for name in self.names]

    def column(self, position: int, rows: np.ndarray | None = None) -> Column:
        with self.opened() as file:
            table = pa.ipc.open_file(
                file, options=pa.ipc.IpcReadOptions(included_fields=[position])
            ).read_all()
        return column_from_arrow(table.column(0), self.style, rows)


def _only_member(path: str) -> IO[bytes]:
    archive = zipfile.ZipFile(path)
    members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if len(members) != 1:
        raise InputError(f"holds {counted(len(members), 'file')}: {listed(members)}. Unpack the one to read.")
    return archive.open(members[0])


def _parquet_files(filesystem: Any, folder: str) -> list[str]:
    if not filesystem.exists(folder):
        parent, name = os.path.split(folder)
        is_listed = isinstance(filesystem, LocalFileSystem) and os.path.isdir(parent)
        match = nearest(name, os.listdir(parent)) if is_listed else None
        fix = f"Did you mean {quoted(match)}?" if match else "Check the path."
        raise InputError(f"there is no such file or folder. {fix}")
    paths = []
    for path in sorted(filesystem.find(folder)):
        relative = PurePosixPath(path.removeprefix(folder))
        # Writers keep their logs and unfinished files under names like these.
        is_hidden = any(part.startswith(("_", ".")) and "=" not in part for part in relative.parts)
        if "_delta_log" in relative.parts:
            raise InputError(
                "is a Delta table, whose files include old versions. Export it as plain Parquet."
            )
        if not is_hidden and relative.suffix.lower() in (*_PARQUET, ""):
            paths.append(path)
    if not paths:
        raise InputError("is a folder without Parquet files. Give the path of one data file.")
    return paths
