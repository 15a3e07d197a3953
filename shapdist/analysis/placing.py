"""What a prepared job takes of this machine and of each worker, on the cluster that a config asks for."""

from dataclasses import dataclass

from shapdist.analysis.prepared import Prepared
from shapdist.config.running import Dask
from shapdist.engine.memory import check_room, held_bytes, threads_with_room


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


def placement_of(prepared: Prepared, cluster: Dask) -> Placement:
    """What the job needs on this cluster. A job that has no room on this machine is refused."""
    footprint = prepared.footprint
    if not cluster.has_processes:
        threads = threads_with_room(footprint, keeps_shards=False)
        return Placement(threads, footprint.here(threads))
    held = held_bytes(prepared.job)
    # A scheduler that is started here lives in this process, and holds a copy of the job.
    command = footprint.reduce + (0 if cluster.scheduler else held)
    check_room(command, footprint.advice)
    local = 0 if cluster.slurm else (cluster.workers or 0) * footprint.in_worker(held, cluster.threads or 1)
    fewer = "Start fewer workers, or none: threads share one copy of the job."
    check_room(command + local, fewer, alone=False)
    return Placement(0, command, local, footprint.in_worker(held, 1))
