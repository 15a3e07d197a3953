"""Whether a job fits in this machine's memory, and on how many threads."""

import pickle
import sys
from dataclasses import dataclass, replace

from shapdist import cgroups
from shapdist.engine.faults import NoRoom
from shapdist.games.job import Job
from shapdist.threads import usable_cores

# A worker process with its libraries and compiled code, before it gets a job.
WORKER_BYTES = 300_000_000
# Estimates can be a quarter too high, and a job that fits must not be refused.
SURE_SHARE = 0.8
# Less than this is not worth the time that a look at the machine takes.
_TRIFLE = 50_000_000
# The most that a thread takes for a partition, whose size is bounded.
_PARTITION_BYTES = 320_000_000


@dataclass(frozen=True)
class Footprint:
    """The bytes that a job takes beyond what it holds once it is prepared.

    Attributes
    ----------
    process : what each process that evaluates shards builds once, and keeps.
    thread : what a thread takes while it evaluates a shard.
    shards : all the shards, where they are kept in memory and not stored.
    reduce : what the reduce takes beside them.
    advice : a sentence that says how to need less.
    """

    process: int = 0
    thread: int = 0
    shards: int = 0
    reduce: int = 0
    advice: str = ""

    def here(self, threads: int) -> int:
        """The peak in the process that reduces, which also evaluates shards on so many threads."""
        return self.process + max(threads * self.thread, self.reduce)

    def without_evaluating(self) -> "Footprint":
        """The footprint in the process that reduces, where other processes evaluate the shards."""
        return replace(self, process=0, thread=0)

    def in_partitions(self, partition: int) -> "Footprint":
        """The footprint where a thread works on a partition of so many bytes, and shards run in the driver.

        The driver runs several shards at once, and a worker holds their sums until it has added them up.
        """
        return replace(self, thread=partition + self.thread, reduce=max(self.reduce, 4 * self.thread))

    def in_worker(self, held: int, threads: int) -> int:
        """The peak of a worker process, for a job that holds so many bytes."""
        return WORKER_BYTES + held + self.process + threads * self.thread


def held_bytes(job: Job | None) -> int:
    """The size of the job as a worker gets it. Its arrays are not copied for this."""
    import cloudpickle

    buffers: list[pickle.PickleBuffer] = []
    pickled = cloudpickle.dumps(job, protocol=5, buffer_callback=buffers.append)
    return len(pickled) + sum(buffer.raw().nbytes for buffer in buffers)


def resident_bytes() -> int:
    import psutil

    return psutil.Process().memory_info().rss


def usable_bytes(*, alone: bool = True) -> int:
    """The most that this process could get, `alone` or with those that it starts.

    What other programs use is not taken off, as they may give it back.
    """
    import psutil

    limits = [psutil.virtual_memory().total + psutil.swap_memory().total, cgroups.memory_limit()]
    if sys.platform == "linux" and alone:
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit and limit > 0)


def check_room(more: float, advice: str, *, alone: bool = True) -> None:
    """Refuse a job that is estimated to need so many more bytes, if it surely cannot have them."""
    if more < _TRIFLE:
        return
    used, usable = resident_bytes(), usable_bytes(alone=alone)
    if used + SURE_SHARE * more > usable:
        raise NoRoom(
            f"This job needs about {(used + more) / 1e9:,.1f} GB of memory, and {usable / 1e9:,.1f} GB can "
            f"be used here. {advice}".rstrip()
        )


def threads_with_room(footprint: Footprint, *, keeps_shards: bool) -> int:
    """How many threads of this process may evaluate shards at once. Refuses a job with no room for one."""
    kept, cores = footprint.shards if keeps_shards else 0, usable_cores()
    if kept + footprint.here(cores) < _TRIFLE:
        return cores
    check_room(kept + footprint.here(1), footprint.advice)
    return _threads(footprint.thread, kept + footprint.process)


def threads_for_partitions() -> int:
    """How many threads of this process may each work on a partition, whatever the job."""
    return _threads(_PARTITION_BYTES, 0)


def _threads(each: int, beside: int) -> int:
    room = usable_bytes() - resident_bytes() - beside
    return max(1, min(usable_cores(), int(SURE_SHARE * room / max(each, 1))))
