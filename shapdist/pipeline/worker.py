"""What runs on a Dask worker."""

from dataclasses import dataclass

from dask.utils import format_bytes
from distributed import Worker, get_worker

import shapdist
from shapdist.engine.faults import SetupError
from shapdist.engine.parcel import Batch, Parcel
from shapdist.engine.store import Store
from shapdist.results.folder import Lease
from shapdist.threads import one_blas_thread


@dataclass(frozen=True)
class Terms:
    """What a run needs of each worker."""

    version: str
    memory_bytes: int
    lease: Lease
    store: Store


def other_version(who: str, theirs: str | None, ours: str) -> SetupError:
    found = f"has shapdist {theirs}" if theirs else "cannot import shapdist"
    return SetupError(
        f"{who} {found}, and this run uses {ours}. Install shapdist {ours} on the whole cluster."
    )


def objection(terms: Terms, dask_worker: Worker) -> SetupError | None:
    """Why this worker cannot serve the run, if it cannot."""
    who = f"The Dask worker at {dask_worker.address}"
    if shapdist.__version__ != terms.version:
        return other_version(who, shapdist.__version__, terms.version)
    limit = dask_worker.memory_manager.memory_limit
    if limit and limit < terms.memory_bytes:
        return SetupError(
            f"{who} may use {format_bytes(limit)} of memory, and this job needs about "
            f"{format_bytes(terms.memory_bytes)}. Start fewer workers, with more memory and threads each."
        )
    try:
        if terms.lease.is_held():
            return None
    except Exception:  # Each kind of storage has its own errors for a refusal.
        pass
    return SetupError(
        f"{who} cannot see the output folder {terms.lease.place}. Mount it at the same path on every "
        "worker, or use object storage for which they have credentials, such as output: s3://bucket/runs."
    )


def store_shards(batch: Batch, parcel: Parcel, terms: Terms) -> Exception | None:
    """Evaluate and store the shards. An error is returned: Dask would log it, and it may quote data."""
    try:
        # A worker may have joined since the run checked them all.
        if error := objection(terms, get_worker()):
            return error
        job = parcel.job
        for shard in batch.shards:
            with one_blas_thread():
                rows = job.evaluate(shard)
            terms.lease.check()
            terms.store.write(shard.table, shard.name, rows)
    except Exception as error:
        return error
    return None
