"""Knowing that a lake's run has finished, without reading any of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from shapdist import __version__
from shapdist.analysis import routes
from shapdist.analysis.fingerprint import SHARDS_VERSION
from shapdist.analysis.prepared import Prepared
from shapdist.config.schema import Config
from shapdist.engine.directory import Directory
from shapdist.engine.faults import RunError, SetupError
from shapdist.engine.memory import Footprint
from shapdist.games.job import Read, Shard
from shapdist.partitions.passes import Passes
from shapdist.partitions.workers import Threads
from shapdist.plan.run import RunPlan
from shapdist.results.manifest import Document, FinishedManifest, read_manifest
from shapdist.results.stored import StoredRun


@dataclass(frozen=True)
class _StoredJob:
    """A `Job` all of whose shards are stored."""

    shards: Sequence[Shard]

    def plan(self, read: Read, rounds_done: int) -> Sequence[Shard]:
        return [] if rounds_done else self.shards

    def evaluate(self, shard: Shard) -> pa.Table:
        raise RunError("The run's folder changed while the run was starting. Run the same command again.")


def finished_before(config: Config, keys: Document, directory: Directory) -> Prepared[RunPlan] | None:
    """The job of the run in the directory, if that is whole, and of this config and an unchanged lake.

    ``keys`` are the config's, as a manifest holds them.
    """
    if config.predictions:
        # Their files have no seals, so only writing them again makes sure that they are whole.
        return None
    try:
        manifest = read_manifest(directory)
    except SetupError:
        return None
    if not (isinstance(manifest, FinishedManifest) and _is_same_analysis(manifest, keys)):
        return None
    run = StoredRun(directory, manifest)
    if not set(manifest.entries) <= set(directory.names("")):
        return None
    lake = routes.source_lake(config, None)
    if lake is None or lake.digest != manifest.lake:
        return None
    shards = [Shard(table, name, 0, 0.0) for table, names in manifest.shards.items() for name in names]
    if not all(run.files.holds(shard.table, shard.name) for shard in shards):
        return None
    try:
        plan = RunPlan.model_validate(run.plan_document())
    except ValueError:  # A damaged file is made anew.
        return None
    job, passes = _StoredJob(shards), Passes(lake.partitions, Threads())
    return Prepared(job, plan, lambda: manifest.fingerprints, Footprint(), passes=passes, lake=lake.digest)


def _is_same_analysis(manifest: FinishedManifest, keys: Document) -> bool:
    is_same_release = manifest.versions.get("shapdist") == __version__ and manifest.fingerprint.startswith(
        f"{SHARDS_VERSION}-"
    )
    return bool(manifest.lake) and is_same_release and _prepared_by(manifest.config) == _prepared_by(keys)


def _prepared_by(keys: Document) -> Document:
    """The keys without an in-sample measure, the level and `monitor`, on which no shard depends."""
    bootstrap = keys.get("bootstrap")
    return keys | {
        "monitor": None,
        "measure": keys.get("measure") == "heldout_kl",
        "bootstrap": bootstrap and bootstrap | {"level": None},
    }
