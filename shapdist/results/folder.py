"""A run's folder while one run has it to itself."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from shapdist.engine.directory import Directory
from shapdist.engine.faults import SetupError
from shapdist.engine.fingerprints import Fingerprints
from shapdist.engine.locks import locked
from shapdist.results.manifest import MANIFEST, Manifest, new_manifest, read_manifest
from shapdist.waiting import ends_within, in_background

EARLIER = "earlier"
_LOCK = ".shapdist-lock"
_OWNER = ".shapdist-owner"
_UNWRITABLE = "results cannot be written here"
_RELEASE_SECONDS = 3


@dataclass(frozen=True)
class Lease:
    """A run's right to write in a folder, which lasts while the folder holds its token.

    It stops the workers of a killed run, which may outlive it. Where the storage has no locks, it also
    decides a race: the later run takes the folder over, and the earlier one stops.
    """

    directory: Directory
    token: bytes

    def is_held(self) -> bool:
        return self.directory.read(_OWNER) == self.token

    def check(self) -> None:
        if not self.is_held():
            raise SetupError(f"{self.directory}: another run has taken this folder over, so this one stops.")

    def release(self) -> None:
        if self.is_held():
            self.directory.remove(_OWNER)


class RunFolder:
    """Writes a run's own entries, and no others."""

    def __init__(self, lease: Lease, manifest: Manifest) -> None:
        self.lease = lease
        self.directory = lease.directory
        self.manifest = manifest

    def claim(self, names: Iterable[str]) -> None:
        """Make these files or folders the run's own, unless the user has any by the same name."""
        new = sorted(set(names) - set(self.manifest.entries))
        for name in new:
            refuse_if_taken(self.directory, name)
        if new:
            self._record_entries(self.manifest.entries + new)

    def write(self, name: str, content: bytes | None) -> None:
        """Write one of the run's files, or remove it where there is no content."""
        self.lease.check()
        if content is not None:
            self.claim([name])
            self.directory.write(name, content)
        elif name in self.manifest.entries:
            self.directory.remove(name)
            self._record_entries([entry for entry in self.manifest.entries if entry != name])

    def prune(self, keep: int) -> None:
        """Delete all but the latest ``keep`` runs in earlier/. Files that are not a run's own stay."""
        runs = []
        for name in self.directory.names(EARLIER):
            # Without its manifest, nothing tells a run's files from the user's.
            with suppress(SetupError):
                if manifest := read_manifest(self.directory / EARLIER / name):
                    runs.append((f"{EARLIER}/{name}", manifest.entries))
        for folder, entries in runs[: max(len(runs) - keep, 0)]:
            self.lease.check()
            _remove_run(self.directory / folder, entries)

    def record(self, manifest: Manifest) -> None:
        """Replace the manifest."""
        self.lease.check()
        self.manifest = manifest
        self.directory.write(MANIFEST, manifest.to_bytes())

    def _record_entries(self, entries: list[str]) -> None:
        self.record(self.manifest.model_copy(update={"entries": entries}))


def refuse_if_taken(directory: Directory, name: str) -> None:
    """Refuse to write under a name that is not yet the run's own, if something has it."""
    if not directory.is_vacant(name):
        raise SetupError(
            f'{directory} already holds "{name}", which is not from a shapdist run and would be '
            "overwritten. Move it, or choose another `output`."
        )


@contextmanager
def hold(directory: Directory, fingerprints: Fingerprints | None = None) -> Iterator[RunFolder]:
    """Take a folder as it is, or for a job with these fingerprints. Another job's run moves to earlier/."""
    with _lease(directory) as lease:
        manifest = read_manifest(directory)
        if manifest and fingerprints and manifest.fingerprint != fingerprints.run:
            _move_aside(directory, manifest)
            manifest = None
        directory.remove_unfinished("")
        yield RunFolder(lease, manifest or new_manifest(fingerprints or Fingerprints("")))


def delete_run(directory: Directory) -> None:
    """Delete a run with those in its earlier/. Files that are not a run's own stay where they are."""
    with hold(directory) as folder:
        folder.prune(0)
        directory.remove_if_empty(EARLIER)
        _remove_run(directory, folder.manifest.entries)
    remove_if_vacated(directory)


def remove_if_vacated(directory: Directory) -> None:
    """Remove the lock of a folder that no longer holds a run, and then the folder if it is empty."""
    directory.remove(_LOCK)
    directory.remove_if_empty("")


def _remove_run(directory: Directory, entries: list[str]) -> None:
    # The manifest goes last, so an interrupted deletion is taken up again.
    for entry in [*entries, MANIFEST]:
        if not (names := directory.names(entry)):
            directory.remove_all(entry)
            continue
        # A run puts only Parquet files in its folders, so any others are the user's.
        for name in names:
            if name.endswith(".parquet"):
                directory.remove(f"{entry}/{name}")
        directory.remove_unfinished(entry)
        directory.remove_if_empty(entry)
    directory.remove_if_empty("")


@contextmanager
def _lease(directory: Directory) -> Iterator[Lease]:
    lease = Lease(directory, uuid.uuid4().hex.encode())
    with ExitStack() as stack:
        if directory.is_local:
            lock = locked(directory.path(_LOCK))
            directory.ask(_UNWRITABLE, lambda: os.makedirs(directory.root, exist_ok=True))
            if not directory.ask(_UNWRITABLE, lambda: stack.enter_context(lock)):
                raise SetupError(
                    f"{directory}: another run is using this folder. Wait for it, or choose another `output`."
                )
        directory.write(_OWNER, lease.token, durable=False, failure=_UNWRITABLE)
        try:
            yield lease
        finally:
            # If the store is what has failed, waiting for it again would only delay the message.
            ends_within(_RELEASE_SECONDS, in_background(lease.release))


def _move_aside(directory: Directory, manifest: Manifest) -> None:
    # The name depends on the run alone, and its manifest goes last, so an interrupted move is taken up again.
    aside = f"{EARLIER}/{manifest.created.removesuffix('+00:00').replace(':', '')}"
    for name in manifest.entries:
        directory.move(name, aside)
    directory.move(MANIFEST, aside)
