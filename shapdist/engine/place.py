"""A folder on a disk or in object storage."""

import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from shapdist.config.wording import without_credentials
from shapdist.engine.faults import RunError, SetupError


class Place:
    """Whole files by their names within one folder. A file is there in full or not at all."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        url = os.fspath(url)
        try:
            # Other processes write here too, so a remembered listing would be stale.
            self.files, self.root = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise SetupError(
                f'{without_credentials(url)} cannot be opened: {error}. S3 needs "shapdist[s3]".'
            ) from None
        self.is_local = isinstance(self.files, LocalFileSystem)
        self.url = self.root if self.is_local else url.rstrip("/")

    def __reduce__(self) -> tuple[Any, ...]:
        # Only the address travels: each worker brings its own credentials.
        return Place, (self.url,)

    def __str__(self) -> str:
        return without_credentials(self.url)

    def __truediv__(self, name: str) -> "Place":
        return Place(f"{self.url}/{name}")

    def path(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/{name}"

    def exists(self, name: str) -> bool:
        return self.files.exists(self.path(name))

    def names(self, folder: str) -> list[str]:
        """What a folder within this one holds, sorted; nothing where there is no such folder."""
        try:
            return sorted(path.rpartition("/")[2] for path in self.files.ls(self.path(folder), detail=False))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def read(self, name: str) -> bytes | None:
        try:
            return self.files.cat_file(self.path(name))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes | memoryview, *, durable: bool = True) -> None:
        """A `durable` file also outlasts a power cut, at the cost of waiting for the disk."""
        try:
            if self.is_local:
                _write_and_rename(Path(self.path(name)), content, durable)
            else:
                self.files.pipe_file(self.path(name), bytes(content))
        except OSError as error:
            raise RunError(
                f"{self}: {name} could not be written: {without_credentials(str(error.strerror or error))}. "
                "Finished shards are kept, and the same command goes on from them."
            ) from None

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.files.rm_file(self.path(name))

    def remove_unfinished(self, folder: str) -> None:
        """Remove what killed writers have left in a folder."""
        for name in self.names(folder):
            if name.endswith(_UNFINISHED):
                self.remove(f"{folder}/{name}")

    def move(self, name: str, folder: str) -> None:
        """Move a file or a folder into another folder, file by file, so that it can be resumed."""
        for source in self.files.find(self.path(name)):
            target = self.path(f"{folder}/{source.removeprefix(self.path(''))}")
            if self.is_local:
                os.makedirs(os.path.dirname(target), exist_ok=True)
                os.replace(source, target)
            else:
                self.files.cp_file(source, target)
                self.files.rm_file(source)
        if self.is_local:
            with suppress(OSError):
                os.rmdir(self.path(name))


_UNFINISHED = ".shapdist-unfinished"


def _write_and_rename(path: Path, content: bytes | memoryview, durable: bool) -> None:
    # Parquet readers pass over names that begin with a dot, so a data set opens while it is being written.
    draft = path.with_name(f".{uuid.uuid4().hex}{_UNFINISHED}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
