"""A run's folder while one run has it to itself."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from filelock import FileLock, Timeout

from shapdist.config.wording import without_credentials
from shapdist.engine.faults import RunError, SetupError
from shapdist.engine.place import Place
from shapdist.results.manifest import MANIFEST, Manifest, json_bytes, new_manifest, read_manifest

EARLIER = "earlier"
_LOCK = ".shapdist-lock"
_OWNER = ".shapdist-owner"


@dataclass(frozen=True)
class Lease:
    """A run's right to write in a folder, which lasts while the folder holds its token.

    It stops the workers of a killed run, which may outlive it. Object storage has no locks, so there it also
    settles a race: the later run takes the folder over, and the earlier one stops.
    """

    place: Place
    token: bytes

    def is_held(self) -> bool:
        return self.place.read(_OWNER) == self.token

    def check(self) -> None:
        if not self.is_held():
            raise SetupError(f"{self.place}: another run has taken this folder over, so this one stops.")


class RunFolder:
    """Writes a run's own entries, and no others."""

    def __init__(self, lease: Lease, manifest: Manifest) -> None:
        self.lease = lease
        self.place = lease.place
        self.manifest = manifest

    def claim(self, names: Iterable[str]) -> None:
        """Make these files or folders the run's own, unless the user has any by the same name."""
        new = sorted(set(names) - set(self.manifest["entries"]))
        for name in new:
            if self.place.exists(name):
                raise SetupError(
                    f'{self.place} already holds "{name}", which is not from a shapdist run and would be '
                    "overwritten. Move it, or choose another `output`."
                )
        if new:
            self.record(entries=self.manifest["entries"] + new)

    def write(self, name: str, content: bytes | None) -> None:
        """Write one of the run's files, or remove it where there is no content."""
        self.lease.check()
        if content is not None:
            self.claim([name])
            self.place.write(name, content)
        elif name in self.manifest["entries"]:
            self.place.remove(name)
            self.record(entries=[entry for entry in self.manifest["entries"] if entry != name])

    def record(self, **changes: object) -> None:
        """Change the manifest."""
        self.lease.check()
        self.manifest |= changes
        self.place.write(MANIFEST, json_bytes(self.manifest))


@contextmanager
def hold(place: Place, fingerprint: str | None = None) -> Iterator[RunFolder]:
    """Take a folder as it is, or for the job with this fingerprint: another job's run moves to earlier/."""
    with _lease(place) as lease:
        manifest = read_manifest(place)
        if manifest is not None and fingerprint not in (None, manifest["fingerprint"]):
            _move_aside(place, manifest)
            manifest = None
        place.remove_unfinished("")
        yield RunFolder(lease, manifest or new_manifest(fingerprint or ""))


@contextmanager
def _lease(place: Place) -> Iterator[Lease]:
    lease = Lease(place, uuid.uuid4().hex.encode())
    with ExitStack() as stack:
        try:
            if place.is_local:
                os.makedirs(place.root, exist_ok=True)
                stack.enter_context(FileLock(place.path(_LOCK), blocking=False, thread_local=False))
            place.write(_OWNER, lease.token, durable=False)
        except Timeout:
            raise SetupError(
                f"{place}: another run is using this folder. Wait for it, or choose another `output`."
            ) from None
        except Exception as error:  # Each kind of storage has its own errors for a refusal.
            cause = error.__context__ if isinstance(error, RunError) else error
            raise SetupError(
                f"{place}: results cannot be written here: {without_credentials(str(cause))}. "
                "Check the place and your rights to it, or choose another `output`."
            ) from None
        try:
            yield lease
        finally:
            if lease.is_held():
                place.remove(_OWNER)


def _move_aside(place: Place, manifest: Manifest) -> None:
    # The name depends on the run alone, and its manifest goes last, so an interrupted move is taken up again.
    aside = f"{EARLIER}/{manifest['created'].removesuffix('+00:00').replace(':', '')}"
    for name in manifest["entries"]:
        place.move(name, aside)
    place.move(MANIFEST, aside)
