"""The manifest: what a run's folder holds, and how it came about."""

import json
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from shapdist import __version__
from shapdist.engine.directory import Directory
from shapdist.engine.faults import SetupError
from shapdist.engine.fingerprints import Fingerprints
from shapdist.schema.kinds import FORMAT

MANIFEST = "manifest.json"
# A JSON object as it is stored, before any model has checked it.
Document = dict[str, Any]
_LIBRARIES = ("numpy", "numba", "scipy", "pandas", "pyarrow", "prefect", "distributed")
_PLAN_OF_FORMAT_1 = "facts"


class TableVersion(BaseModel):
    """The version of the Delta table that a run reads, with a digest of the table's id and the config."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    version: int
    digest: str


class Manifest(BaseModel):
    """The manifest of a run that has begun.

    Attributes
    ----------
    created : when the run began, in ISO format. It names the run's folder in earlier/.
    fingerprint : a digest of the data, the model, the bootstrap and the groups.
    shard_fingerprints : the digests that seal the shards, by pattern. Format 1 seals all with the one above.
    versions : those of shapdist, Python and the main libraries.
    entries : the files and folders that are the run's own. All others are the user's, and are never touched.
    delta : where the data are a Delta table, the version on which the run began and on which it resumes.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int
    # Files are moved and deleted by these names, so none may lead out of the folder.
    created: Annotated[str, Field(pattern=r"^\d[\dT:.+-]*$")]
    fingerprint: str
    shard_fingerprints: dict[str, str] = {}
    versions: dict[str, str]
    entries: list[Annotated[str, Field(pattern=r"^\w[\w.-]*$")]]
    delta: TableVersion | None = None

    @property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.fingerprint, self.shard_fingerprints)

    def finished(
        self,
        name: str,
        date: str,
        config: Document,
        plan: Document,
        shards: dict[str, list[str]],
        lake: str | None,
    ) -> "FinishedManifest":
        """This run's manifest once it has finished."""
        begun = self.model_dump(include=set(Manifest.model_fields))
        return FinishedManifest(
            **begun, name=name, date=date, config=config, plan=plan, shards=shards, lake=lake
        )

    def to_bytes(self) -> bytes:
        """The content of manifest.json."""
        renamed = {"plan": _PLAN_OF_FORMAT_1} if self.format == 1 else {}
        fields = self.model_dump(exclude_unset=True)
        return json_bytes({renamed.get(key, key): value for key, value in fields.items()})


class FinishedManifest(Manifest):
    """The manifest of a run whose shards and results are all stored.

    The config and the plan stay documents, since their keys vary with the format and the kind of analysis.
    A run can then be opened or moved aside without them, and only `report` and `verify` parse them.

    Attributes
    ----------
    name, date : the config file's name without its suffix, and the run's day.
    config : the resolved config, without credentials and without the keys that say where and when it ran.
    plan : all that the reduce needs beside the shards.
    shards : the names of each table's shards.
    lake : on the partitioned route, a digest of the names and versions of the data's files.
    """

    name: str
    date: str
    config: Document
    plan: Document = Field(validation_alias=AliasChoices("plan", _PLAN_OF_FORMAT_1))
    shards: dict[str, list[str]]
    lake: str | None = None


def new_manifest(fingerprints: Fingerprints) -> Manifest:
    """The manifest of a run that begins now."""
    return Manifest(
        format=FORMAT,
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        fingerprint=fingerprints.run,
        shard_fingerprints=dict(fingerprints.shards),
        versions={"shapdist": __version__, "python": platform.python_version()}
        | {library: version(library) for library in _LIBRARIES},
        entries=[],
    )


def read_manifest(directory: Directory) -> Manifest | None:
    """The folder's manifest, or None where it has none."""
    document = read_json(directory, MANIFEST)
    if document is None:
        return None
    try:
        return (FinishedManifest if "shards" in document else Manifest).model_validate(document)
    except ValidationError:
        raise foreign(directory, MANIFEST) from None


def read_json(directory: Directory, name: str) -> Document | None:
    """One of a run's JSON files, or None where it is absent. One from a later release is refused."""
    content = directory.read(name)
    if content is None:
        return None
    try:
        document = json.loads(content)
        newer = document["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise foreign(directory, name) from None
    if newer:
        raise SetupError(
            f"{directory}: this run is stored in format {document['format']}, and shapdist {__version__} "
            f"reads formats up to {FORMAT}. Upgrade shapdist to open it."
        )
    return document


def json_bytes(document: Document) -> bytes:
    return (json.dumps(document, indent=1, ensure_ascii=False) + "\n").encode()


def foreign(directory: Directory, name: str) -> SetupError:
    """The error for one of a run's JSON files that does not hold what it should."""
    return SetupError(
        f"{directory}: {name} is damaged, or is not from shapdist. Restore it, or use another folder."
    )
