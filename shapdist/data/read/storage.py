"""Files on a disk, in a store or on the web, and whether they have changed."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import IO, Any, TypedDict, TypeVar

import fsspec
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem
from fsspec.spec import AbstractBufferedFile

from shapdist.config.wording import nearest, quoted, without_credentials
from shapdist.errors import InputError

Answer = TypeVar("Answer")

# In seconds: how long a failing request is tried again, and how long a server may send nothing.
PATIENCE = 6
WEB_SILENCE = 45
# s3fs waits this long five times over.
_S3_SILENCE = 9
_VERSION_KEYS = ("generation", "ETag", "etag", "LastModified", "last_modified", "mtime", "created")


class _Info(TypedDict, total=False):
    """What fsspec tells of a path. Each kind of store adds some of the keys of a version."""

    type: str
    size: int


@dataclass(frozen=True)
class Entry:
    """A file or a folder. Its ``version`` changes whenever a file is written or replaced."""

    path: str
    is_folder: bool
    size: int = 0
    version: tuple = ()


class Storage:
    """The file system of a path or URL, and ``path`` within it."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.is_web = url.lower().startswith(("http://", "https://"))
        self.files, self.path = self._with_retries(self._connect)
        self.is_local = isinstance(self.files, LocalFileSystem)

    def _connect(self) -> tuple[fsspec.AbstractFileSystem, str]:
        if self.is_web:
            from aiohttp import ClientTimeout

            timeout = ClientTimeout(total=None, sock_connect=WEB_SILENCE, sock_read=WEB_SILENCE)
            return fsspec.url_to_fs(self.url, client_kwargs={"timeout": timeout, "trust_env": True})
        # A remembered listing would hide data that arrive late.
        connect = partial(fsspec.url_to_fs, self.url, use_listings_cache=False)
        if not self.url.startswith(("s3://", "s3a://")):
            return connect()
        settings = {"read_timeout": _S3_SILENCE, "retries": {"total_max_attempts": 1}}
        return connect(config_kwargs=settings | fsspec.config.conf.get("s3", {}).get("config_kwargs", {}))

    def entry(self) -> Entry:
        """The file or folder at ``path``. Refuse it if there is none."""
        try:
            return self._entry(
                self.path, {} if self.is_local else self._with_retries(self.files.info, self.path)
            )
        except (FileNotFoundError, NotADirectoryError):
            parent, name = os.path.split(self.path)
            match = nearest(name, os.listdir(parent)) if self.is_local and os.path.isdir(parent) else None
            fix = f"Did you mean {quoted(match)}?" if match else "Check the path."
            raise InputError(f"there is no such file or folder. {fix}") from None

    def is_current(self, entry: Entry) -> bool:
        """Whether a file is still there, as the version that was listed."""
        try:
            info: _Info = {} if self.is_local else self._with_retries(self.files.info, entry.path)
            return self._entry(entry.path, info).version == entry.version
        except (FileNotFoundError, NotADirectoryError):
            return False

    def entries(self) -> list[Entry]:
        """All that lies under ``path``, at any depth, sorted."""
        found = self._with_retries(lambda: self.files.find(self.path, withdirs=True, detail=True))
        entries = []
        for path in sorted(found):
            # A writer's draft may be gone since it was listed.
            with suppress(FileNotFoundError):
                entries.append(self._entry(path, found[path]))
        return [entry for entry in entries if entry.path.rstrip("/") != self.path.rstrip("/")]

    def _entry(self, path: str, info: _Info) -> Entry:
        if info.get("type") == "directory" or (self.is_local and os.path.isdir(path)):
            return Entry(path, is_folder=True)
        if not self.is_local:
            # A listing and a request for one file may round its times differently, but give the same tag.
            marks = (_as_text(mark) for mark in map(info.get, _VERSION_KEYS) if mark is not None)
            return Entry(path, False, info["size"], (info["size"], next(marks, None)))
        # The change time also moves where a copy has put the modification time back.
        status = os.stat(path, follow_symlinks=not info or os.path.exists(path))
        return Entry(path, False, status.st_size, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns))

    def names(self, folder: str) -> list[str]:
        """What a folder holds, or nothing where it cannot be listed."""
        try:
            paths = self._with_retries(lambda: self.files.ls(folder, detail=False))
        except (OSError, InputError):
            return []
        return [path.rstrip("/").rpartition("/")[2] for path in paths]

    def open(self, entry: Entry) -> IO[bytes]:
        """The file. From a store, just the bytes that are read are fetched."""
        if self.is_local:
            return pa.OSFile(entry.path)
        return _Ranges(self, entry.path, cache_type="none", size=entry.size)

    def read(self, path: str, start: int, end: int) -> bytes:
        return self._with_retries(lambda: self.files.cat_file(path, start=start, end=end))

    def download(self, entry: Entry, target: str) -> None:
        if self.is_web:
            self._with_retries(self.files.get_file, entry.path, target)
            return
        with self.open(entry) as remote, open(target, "wb") as local:
            shutil.copyfileobj(remote, local, 1 << 25)

    def _with_retries(self, request: Callable[..., Answer], *arguments: Any) -> Answer:
        """The request's answer. A remote one that fails is tried again for some seconds."""
        deadline, pause = time.monotonic() + PATIENCE, 0.25
        while True:
            try:
                return request(*arguments)
            except (FileNotFoundError, NotADirectoryError):
                raise
            except Exception as error:  # Each kind of storage has errors of its own.
                is_remote = "://" in self.url and not self.url.startswith("file:")
                if not is_remote or _is_final(error) or time.monotonic() > deadline:
                    raise InputError(f"cannot be read: {self._explained(error)}") from None
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def _explained(self, error: Exception) -> str:
        if _lacks_credentials(error):
            return (
                "no AWS credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                "AWS_PROFILE; for a public bucket, set FSSPEC_S3_ANON=true."
            )
        if isinstance(error, ImportError):
            return f'{str(error).rstrip(".")}. S3 needs "shapdist[s3]".'
        if status := getattr(error, "status", None):
            cause = f"the server answered with status {status}"
        elif without_credentials(self.url) != self.url:
            # A library may quote any part of the URL, in a form that no pattern would know.
            cause = f"the request failed with {type(error).__name__}"
        else:
            cause = without_credentials(str(getattr(error, "strerror", None) or error))[:300]
        cause = cause.rstrip(".") or type(error).__name__
        return f"{cause}. Check the address, the connection and your right to read it."


def _as_text(mark: object) -> str:
    """A file's tag or time. A store may quote the one, and give the other as a date or as seconds."""
    return str(mark.timestamp() if isinstance(mark, datetime) else mark).strip('"')


def _lacks_credentials(error: Exception) -> bool:
    return type(error).__name__ in ("NoCredentialsError", "PartialCredentialsError", "ProfileNotFound")


def _is_final(error: Exception) -> bool:
    """Whether asking again could not help."""
    is_wrong_login = getattr(error, "status", None) == 401
    return isinstance(error, ImportError | ValueError) or is_wrong_login or _lacks_credentials(error)


class _Ranges(AbstractBufferedFile):
    """A remote file without read-ahead, which would fetch the columns beside the one that is wanted."""

    def _fetch_range(self, start: int, end: int) -> bytes:
        return self.fs.read(self.path, start, end)
