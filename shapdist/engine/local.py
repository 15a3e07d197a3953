"""Evaluating a job whose shards stay in memory."""

from collections.abc import Callable, Sequence
from typing import Any

from shapdist.engine.executor import Executor, PassExecutor, ThreadExecutor
from shapdist.engine.memory import threads_for_partitions
from shapdist.engine.rounds import run_rounds
from shapdist.engine.store import MemoryStore
from shapdist.games.job import Job, Read
from shapdist.partitions.passes import Passes
from shapdist.partitions.workers import Item, Threads, Value, Workers


class OwnThreads(Threads):
    """`Workers` in this process. No more of them read partitions at once than there is room for."""

    def total(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
        return Threads(min(self.cores, threads_for_partitions()), self.on_item).total(function, items)


def workers_of(client: Any) -> Workers:
    """Those of a dask.distributed client, or without one this process's threads."""
    if client is None:
        return OwnThreads()
    from shapdist.engine.dask_workers import DaskWorkers

    return DaskWorkers(client)


def evaluate(
    job: Job, client: Any = None, *, serial: bool = False, threads: int = 0, passes: Passes | None = None
) -> Read:
    """Run a job by its ``passes``, on a dask.distributed client or on threads. Returns its shards' reader."""
    executor: Executor
    if passes:
        executor = PassExecutor(job, passes)
    elif client is None:
        executor = ThreadExecutor(job, serial, threads)
    else:
        from shapdist.engine.dask_executor import DaskExecutor

        executor = DaskExecutor(job, client)
    store = MemoryStore()
    run_rounds(job, store, executor)
    return store.read
