"""Evaluating a job whose shards stay in memory."""

import pickle
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from shapdist.engine.rounds import batches, rounds
from shapdist.engine.threads import for_each, one_blas_thread
from shapdist.games.job import Job, Read, Shard

# How long Ctrl-C may have to wait for the shard on the caller's own thread.
BRIEF_SECONDS = 0.2


def evaluate(job: Job, client: Any = None) -> Read:
    """Run all the job's rounds, on this machine's cores or on a dask.distributed client."""
    tables: dict[tuple[str, str], pa.Table] = {}

    def read(table: str, name: str) -> pa.Table:
        return tables[table, name]

    def keep(shard: Shard) -> None:
        tables[shard.table, shard.name] = job.evaluate(shard)

    if client is None:
        with one_blas_thread():
            for shards in rounds(job, read):
                for_each(keep, shards, brief=shards[0].seconds <= BRIEF_SECONDS)
    else:
        parcel = _send(job, client)
        for shards in rounds(job, read):
            tables.update(_gather(parcel, shards, client))
    return read


class _Parcel:
    """A job that travels as bytes, and is unpickled once by each worker."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _Parcel, (self.pickled,)

    @cached_property
    def job(self) -> Job:
        return pickle.loads(self.pickled)


def _send(job: Job, client: Any) -> Any:
    import cloudpickle

    # Dask suggests scattering a large argument, but scattered data dies with its worker and a task does not.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_Parcel, cloudpickle.dumps(job), pure=False)


def _gather(parcel: Any, shards: Sequence[Shard], client: Any) -> dict[tuple[str, str], pa.Table]:
    futures = [
        client.submit(_evaluate_batch, parcel, _Batch(batch), pure=False, priority=-place)
        for place, batch in enumerate(batches(shards, sum(client.nthreads().values())))
    ]
    try:
        return {key: table for tables in client.gather(futures) for key, table in tables.items()}
    finally:
        client.cancel(futures)


class _Batch:
    """Hides shards from Dask, which would search a list of dataclasses for keys and futures."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self.shards = shards


def _evaluate_batch(parcel: _Parcel, batch: _Batch) -> dict[tuple[str, str], pa.Table]:
    with one_blas_thread():
        return {(shard.table, shard.name): parcel.job.evaluate(shard) for shard in batch.shards}
