"""Holding a run to one version of its Delta table, from its first attempt to its last."""

import hashlib
import json
from contextlib import suppress
from typing import NamedTuple

from shapdist.config.schema import Config
from shapdist.config.sensitivity import SensitivityConfig
from shapdist.config.source import Source
from shapdist.data.prepare.sharing import SharedData
from shapdist.data.read.delta_log import latest_version, snapshot_of
from shapdist.data.read.files import errors_naming
from shapdist.data.read.storage import Storage
from shapdist.engine.directory import Directory
from shapdist.errors import InputError
from shapdist.results.manifest import Document, FinishedManifest, TableVersion, read_manifest


class Pin(NamedTuple):
    """A config that names its table's version, what the manifest notes of that, and any warning."""

    config: Config | SensitivityConfig
    version: TableVersion
    warning: str | None = None


def pin_of(
    config: Config | SensitivityConfig, keys: Document, directory: Directory, shared: SharedData | None = None
) -> Pin | None:
    """The version for a run in the directory, or None if the data are no Delta table.

    It is the config's; or that of an unfinished run of the same ``keys`` there; or else the latest. A table
    that is written to more often than a run is interrupted would otherwise never let the run finish.
    """
    source = _source_of(config)
    if source is None or not source.delta:
        return None
    with errors_naming(source):
        identity, latest = shared.latest_version(source) if shared else latest_version(source)
    digest = hashlib.sha256(json.dumps([identity, keys]).encode()).hexdigest()
    version, warning = latest if source.version is None else source.version, None
    if source.version is None and (begun := _begun_on(directory, digest)) not in (None, latest):
        # If VACUUM has deleted that version's files since, the run begins again.
        with suppress(InputError):
            version = snapshot_of(source.model_copy(update={"version": begun}), Storage(source.place)).version
            warning = (
                f"This run was resumed on version {version} of the Delta table, on which it began. The "
                f"table was then at version {latest}. Run the config again for the latest version."
            )
    pinned = _with_source(config, source.model_copy(update={"version": version}))
    return Pin(pinned, TableVersion(version=version, digest=digest), warning)


def _begun_on(directory: Directory, digest: str) -> int | None:
    """The version of the directory's run, if that is unfinished and of the same table and config."""
    manifest = read_manifest(directory)
    if manifest is None or isinstance(manifest, FinishedManifest) or manifest.delta is None:
        return None
    return manifest.delta.version if manifest.delta.digest == digest else None


def _source_of(config: Config | SensitivityConfig) -> Source | None:
    if isinstance(config, Config):
        return config.data
    return config.sensitivity.surrogate.data if config.sensitivity.surrogate else None


def _with_source(config: Config | SensitivityConfig, source: Source) -> Config | SensitivityConfig:
    if isinstance(config, Config):
        return config.model_copy(update={"data": source})
    assert config.sensitivity.surrogate is not None
    surrogate = config.sensitivity.surrogate.model_copy(update={"data": source})
    section = config.sensitivity.model_copy(update={"surrogate": surrogate})
    return config.model_copy(update={"sensitivity": section})
