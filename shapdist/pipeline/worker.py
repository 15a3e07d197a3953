"""What runs on a Dask worker."""

import os
from dataclasses import dataclass

from dask.utils import format_bytes
from distributed import Worker, get_worker

import shapdist
from shapdist.config.wording import without_credentials
from shapdist.engine.batches import Batch
from shapdist.engine.dask_tasks import Failure
from shapdist.engine.executor import evaluate_shards
from shapdist.engine.faults import RESUME, NoRoom, RunError, SetupError
from shapdist.engine.memory import SURE_SHARE
from shapdist.engine.serialised import PYTHON, Serialised, other_python, other_version
from shapdist.engine.store import Tables
from shapdist.games.job import Job
from shapdist.results.folder_store import ShardWriter


@dataclass(frozen=True)
class WorkerRequirements:
    """What a run needs of each worker: shapdist's version, Python's, memory, and access to its folder."""

    version: str
    python: str
    memory_bytes: int
    writer: ShardWriter


def too_small(who: str, limit: int | None, needed: int) -> NoRoom | None:
    """The error for a worker whose limit of memory is surely below what it needs."""
    if not limit or limit >= SURE_SHARE * needed:
        return None
    return NoRoom(
        f"{who} may use {format_bytes(limit)} of memory, and this job needs about {format_bytes(needed)}. "
        "Start fewer workers, with more memory and threads each."
    )


def check_worker(requirements: WorkerRequirements, dask_worker: Worker) -> Exception | None:
    """The error that says why this worker cannot serve the run, or None where it can."""
    who = f"The Dask worker at {dask_worker.address}"
    if shapdist.__version__ != requirements.version:
        return other_version(who, shapdist.__version__, requirements.version)
    if requirements.python != PYTHON:
        return other_python(who, PYTHON, requirements.python)
    if error := too_small(who, dask_worker.memory_manager.memory_limit, requirements.memory_bytes):
        return error
    lease = requirements.writer.lease
    try:
        if lease.is_held():
            return None
        reason = ""
    except RunError as error:
        return RunError(f"{who} cannot reach {error}")
    except SetupError as error:
        reason = f" ({error})"
    return SetupError(
        f"{who} cannot see the output folder {lease.directory}{reason}. Mount it at the same "
        "path on every worker, or use object storage for which they have credentials, such as "
        "output: s3://bucket/runs."
    )


def worded(error: MemoryError | OSError, who: str) -> RunError:
    """The run's error for one that the system has given a worker."""
    if isinstance(error, MemoryError):
        return RunError(f"A Dask worker ran out of memory. Give each more, or fewer threads. {RESUME}")
    # An error of the system names no data, unlike one that a library has worded.
    reason = os.strerror(error.errno) if error.errno else type(error).__name__
    where = f" at {without_credentials(str(error.filename))}" if error.filename else ""
    return RunError(f"{who} failed{where}: {reason}. {RESUME}")


def store_shards(batch: Batch, job: Serialised[Job], requirements: WorkerRequirements) -> Tables | Failure:
    """The task that writes its tables into the run's folder, and so returns none."""
    try:
        # A worker may have joined since the run checked them all.
        if error := check_worker(requirements, get_worker()):
            return Failure(error)
        evaluate_shards(job.value, batch.shards, requirements.writer.write)
    except (MemoryError, OSError) as error:
        return Failure(worded(error, f"The Dask worker at {get_worker().address}"))
    except Exception as error:
        return Failure(error)
    return {}
