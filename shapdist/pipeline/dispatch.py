"""Getting a run's work done on a cluster whose workers come and go."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from shapdist.engine.dask_executor import DaskExecutor
from shapdist.engine.dask_workers import DaskWorkers
from shapdist.engine.executor import OnStored
from shapdist.engine.faults import SetupError
from shapdist.engine.local import OwnThreads
from shapdist.engine.store import Store
from shapdist.games.job import Job, Shard
from shapdist.partitions.workers import Workers
from shapdist.pipeline.bars import Bars
from shapdist.pipeline.request import cores_of
from shapdist.pipeline.supervision import RunCluster
from shapdist.pipeline.worker import WorkerRequirements, check_worker, store_shards, worded
from shapdist.results.folder import Lease
from shapdist.results.pass_sums import PassSums

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass(frozen=True)
class RunWorkers:
    """The `Workers` of a run: its cluster's, or where that would live in this process, plain threads.

    Attributes
    ----------
    sums : those of an earlier attempt, which spare their passes.
    """

    cluster: RunCluster
    bars: Bars
    sums: PassSums | None = None

    @property
    def cores(self) -> int:
        """Only a running cluster is asked, so that none is started for this."""
        if not self.cluster.wanted.scheduler:
            return cores_of(self.cluster.wanted)
        with self._in_use() as workers:
            return workers.cores

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        with self._in_use() as workers:
            return workers.map(function, items)

    def total(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
        make_pass = partial(self._pass, function, items)
        return self.sums.total((function, items), make_pass) if self.sums else make_pass()

    def _pass(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
        self.bars.begin_pass(len(items))
        with self._in_use(self.bars.advance_pass) as workers:
            return workers.total(function, items)

    def refusals(self, check: Callable[[], object]) -> dict[str, Exception]:
        with self._in_use() as workers:
            return workers.refusals(check)

    @contextmanager
    def _in_use(self, on_item: Callable[[], None] = lambda: None) -> Iterator[Workers]:
        if not self.cluster.wanted.has_processes:
            yield OwnThreads(self.cluster.wanted.threads or 0, on_item)
            return
        with self.cluster.in_use() as client:
            try:
                yield DaskWorkers(client, self.cluster, on_item)
            except (MemoryError, OSError) as error:
                raise worded(error, "A Dask worker") from None


class Dispatcher:
    """The `Executor` of a stored run whose job holds its rows. It uses the cluster only if it must."""

    def __init__(self, cluster: RunCluster, job: Job, requirements: WorkerRequirements, lease: Lease) -> None:
        self.cluster, self.job, self.requirements, self.lease = cluster, job, requirements, lease
        self._executor: DaskExecutor | Exception | None = None

    def send_job(self) -> DaskExecutor | Exception:
        """Start the job on its way to the workers, once. An error matters only if a shard is missing."""
        if self._executor is None:
            try:
                with self.cluster.in_use() as client:
                    check = partial(client.run, check_worker, self.requirements, on_error="ignore")
                    for error in filter(None, (self.cluster.briefly(check) or {}).values()):
                        raise error
                    self._executor = DaskExecutor(
                        self.job, client, self.cluster, store_shards, [self.requirements]
                    )
            except Exception as error:
                self._executor = error
        return self._executor

    def execute(self, shards: Sequence[Shard], store: Store, on_stored: OnStored) -> None:
        executor = self.send_job()
        if isinstance(executor, Exception):
            raise executor
        try:
            with self.cluster.in_use():
                executor.execute(shards, store, on_stored)
        except SetupError:
            # A worker cannot tell a folder that it does not see from one that another run has taken.
            self.lease.check()
            raise
