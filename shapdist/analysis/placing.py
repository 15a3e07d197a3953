"""What a prepared job takes of this machine and of each worker, on the cluster that a config asks for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shapdist.analysis.prepared import Prepared
from shapdist.config.running import Dask
from shapdist.engine.memory import Footprint, check_room, held_bytes, threads_with_room
from shapdist.games.job import Job

if TYPE_CHECKING:
    from shapdist.data.prepare.sharing import SharedData


@dataclass(frozen=True)
class Placement:
    """The threads and the bytes of memory that a run needs, beyond what its prepared job holds here.

    Attributes
    ----------
    threads : those of the worker within this process, or 0 where the workers are processes of their own.
    command, local_workers : the peak of this process, and that of any workers that it starts here.
    least_worker : what a worker process needs to evaluate one shard at a time.
    """

    threads: int
    command: int
    local_workers: int = 0
    least_worker: int = 0


@dataclass(frozen=True)
class Site:
    """Where a job is to run.

    Attributes
    ----------
    check_workers : raises NoRoom if a worker process may not use so many bytes.
    shared : the data that are at hand there, where the job is one of an experiment's.
    """

    cluster: Dask = field(default_factory=Dask)
    check_workers: Callable[[int], None] = lambda needed: None
    shared: "SharedData | None" = None

    def check(self, footprint: Footprint, sent: Job | None, *, keeps_shards: bool) -> None:
        """Raise NoRoom unless this machine and the workers have room. The job is ``sent`` to those."""
        self.check_workers(_placement(footprint, sent, self.cluster, keeps_shards).least_worker)


def sent_job(prepared: Prepared) -> Job | None:
    """The job, if the workers are to hold it."""
    return None if prepared.passes else prepared.job


def placement_of(prepared: Prepared, cluster: Dask) -> Placement:
    """What the job needs on this cluster. A job that has no room on this machine is refused."""
    return _placement(prepared.footprint, sent_job(prepared), cluster, False)


def _placement(footprint: Footprint, sent: Job | None, cluster: Dask, keeps_shards: bool) -> Placement:
    if not cluster.has_processes:
        threads = threads_with_room(footprint, keeps_shards=keeps_shards)
        return Placement(threads, footprint.here(threads))
    held = held_bytes(sent)
    # A scheduler that is started here lives in this process, and holds a copy of the job.
    command = (
        footprint.reduce + (0 if cluster.scheduler else held) + (footprint.shards if keeps_shards else 0)
    )
    check_room(command, footprint.advice)
    local = 0 if cluster.slurm else (cluster.workers or 0) * footprint.in_worker(held, cluster.threads or 1)
    fewer = "Start fewer workers, or none: threads share one copy of the job."
    check_room(command + local, fewer, alone=False)
    return Placement(0, command, local, footprint.in_worker(held, 1))
