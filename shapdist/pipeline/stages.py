"""The stages of a stored run, as plain functions."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from shapdist import __version__
from shapdist.analysis.fingerprint import SHARDS_VERSION
from shapdist.analysis.placing import Site, placement_of
from shapdist.analysis.prepared import Prepared
from shapdist.analysis.stages import prepare, reduce
from shapdist.config.schema import Config
from shapdist.config.wording import without_credentials
from shapdist.engine.directory import Directory
from shapdist.engine.executor import Executor, PassExecutor
from shapdist.engine.rounds import Observer, run_rounds
from shapdist.engine.serialised import PYTHON
from shapdist.engine.shard_files import ShardFiles
from shapdist.games.job import Job
from shapdist.pipeline.bars import Bars
from shapdist.pipeline.dispatch import Dispatcher, RunWorkers
from shapdist.pipeline.finished import finished_before
from shapdist.pipeline.outputs import CHANGES, FILES, write_outputs
from shapdist.pipeline.pinning import Pin, pin_of
from shapdist.pipeline.request import ExperimentSettings, Settings
from shapdist.pipeline.supervision import RunCluster
from shapdist.pipeline.worker import WorkerRequirements
from shapdist.results.folder import Lease, RunFolder, hold
from shapdist.results.folder_store import FolderStore, ShardWriter
from shapdist.results.manifest import Document, FinishedManifest, json_bytes
from shapdist.results.pass_sums import PASS_SUMS, PassSums
from shapdist.results.result import Result
from shapdist.results.stored import MODEL, PLOTS, PREDICTION_PARTS
from shapdist.schema.kinds import FORMAT

if TYPE_CHECKING:
    from shapdist.data.prepare.sharing import SharedData


@dataclass(frozen=True)
class Run:
    """A prepared job, its folder, and its way to the cluster."""

    settings: Settings
    prepared: Prepared
    folder: RunFolder
    cluster: RunCluster
    executor: Executor


def cluster_of(settings: Settings | ExperimentSettings) -> RunCluster:
    """The run's cluster, which is not started until it is used."""
    return RunCluster(settings.cluster, runs_code=settings.runs_code)


class Ready(NamedTuple):
    """A prepared job, the file that would spare another attempt its passes, and a Delta table's version."""

    prepared: Prepared
    sums: bytes | None = None
    pin: Pin | None = None


def prepare_job(settings: Settings, cluster: RunCluster, shared: "SharedData | None" = None) -> Ready:
    """Read and check the data, and lay out the work. It writes nothing, so wrong input disturbs no folder."""
    directory = Directory(settings.output)
    directory.open()
    if pin := pin_of(settings.config, _keys_of(settings), directory, shared):
        settings = replace(settings, config=pin.config)
    config = settings.config
    if isinstance(config, Config) and (stored := finished_before(config, _keys_of(settings), directory)):
        return Ready(stored, pin=pin)
    sums, site = (
        PassSums(directory, f"{__version__} {SHARDS_VERSION}"),
        Site(settings.cluster, cluster.check_memory, shared),
    )
    with closing(Bars()) as bars, settings.errors_placed():
        prepared = prepare(config, workers=RunWorkers(cluster, bars, sums), site=site)
    if pin and pin.warning:
        prepared = prepared.warned(pin.warning)
    return Ready(prepared, sums.content() if prepared.passes else None, pin)


@contextmanager
def begin(settings: Settings, ready: Ready, cluster: RunCluster) -> Iterator[Run]:
    """Check that the job has room, and hold the run's folder until the block ends."""
    prepared = ready.prepared
    placement = placement_of(prepared, settings.cluster)
    if placement.threads:
        cluster.give_threads(placement.threads)
    with hold(Directory(settings.output), prepared.fingerprints()) as folder, cluster:
        folder.claim([*FILES, CHANGES])
        if pin := ready.pin:
            settings = replace(settings, config=pin.config)
            folder.record(folder.manifest.model_copy(update={"delta": pin.version}))
        if prepared.passes:
            folder.write(PASS_SUMS, ready.sums)
            executor: Executor = PassExecutor(prepared.job, prepared.passes)
        else:
            executor = _dispatcher(prepared.job, folder, cluster, placement.least_worker)
        yield Run(settings, prepared, folder, cluster, executor)


def _their_lease(folder: RunFolder, cluster: RunCluster) -> Lease:
    """The workers' lease. A running cluster may be shared, so no password in the folder's URL goes there."""
    theirs = folder.directory.anonymous() if cluster.wanted.scheduler else folder.directory
    return replace(folder.lease, directory=theirs)


def _dispatcher(job: Job, folder: RunFolder, cluster: RunCluster, worker_bytes: int) -> Dispatcher:
    writer = ShardWriter(_their_lease(folder, cluster), folder.manifest.fingerprints)
    dispatcher = Dispatcher(
        cluster, job, WorkerRequirements(__version__, PYTHON, worker_bytes, writer), folder.lease
    )
    # Rows take seconds to reach a running cluster's workers, so they set out while the flow starts.
    if cluster.wanted.scheduler and not isinstance(folder.manifest, FinishedManifest):
        dispatcher.send_job()
    return dispatcher


def evaluate(run: Run, progress: Observer, bars: Bars) -> dict[str, list[str]]:
    """Store the shards that are missing or damaged. Returns the names of all shards, by table.

    Where none is missing, it starts no cluster.
    """
    if run.prepared.passes:
        run.prepared.passes.workers = RunWorkers(run.cluster, bars)
    with run.cluster:
        shards = run_rounds(run.prepared.job, FolderStore(run.folder), run.executor, progress)
        _write_predictions(run)
    names: dict[str, list[str]] = {}
    for table, name in sorted((shard.table, shard.name) for shard in shards):
        names.setdefault(table, []).append(name)
    for table in names:
        run.folder.directory.remove_unfinished(table)
    return names


def _write_part(lease: Lease, name: str, content: bytes) -> None:
    lease.check()
    lease.directory.write(f"{PREDICTION_PARTS}/{name}", content)


def _write_predictions(run: Run) -> None:
    """Have the workers write the predictions that no process can hold, in the place of any earlier ones."""
    folder, parts = run.folder, run.prepared.predictions_in_parts
    if PREDICTION_PARTS in folder.manifest.entries:
        folder.directory.remove_all(PREDICTION_PARTS)
    if parts:
        folder.claim([PREDICTION_PARTS])
        folder.directory.make_folder(PREDICTION_PARTS)
        parts.write(partial(_write_part, _their_lease(folder, run.cluster)))
        folder.directory.remove_unfinished(PREDICTION_PARTS)


def reduce_stored(run: Run) -> Result:
    """The result, from the shards in the run's folder."""
    files = ShardFiles(run.folder.directory, run.folder.manifest.fingerprints)
    return reduce(run.settings.config, run.prepared.plan, files.reader(), run.prepared.predictions)


def write(run: Run, shards: dict[str, list[str]], result: Result) -> None:
    """Write the result's files, and record the run as finished."""
    plan = run.prepared.plan.model_dump(exclude_unset=True)
    # The diagnostic plots have a point for each of some rows, and the manifest holds nothing of rows.
    plots, predictor = plan.pop("plots", None), plan.pop("predictor", None)
    finished = run.folder.manifest.finished(
        run.settings.title,
        run.settings.day.isoformat(),
        _keys_of(run.settings),
        plan,
        shards,
        run.prepared.lake,
    )
    run.folder.write(PASS_SUMS, None)
    run.folder.write(PLOTS, None if plots is None else json_bytes({"format": FORMAT, "plots": plots}))
    run.folder.write(MODEL, predictor and json_bytes({"format": FORMAT, "predictor": predictor}))
    write_outputs(run.folder, result, finished)


def _keys_of(settings: Settings) -> Document:
    """The config as a manifest holds it."""
    # Where and when it ran is no part of the analysis, and is where credentials would be.
    return _redacted(settings.config.model_dump(mode="json", exclude={"dask", "schedule", "output"}))


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: without_credentials(item) if key == "path" and isinstance(item, str) else _redacted(item)
            for key, item in value.items()
        }
    return value
