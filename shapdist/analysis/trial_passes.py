"""What the shards of a job in partitions would cost, from the first pass of some over a few partitions."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from shapdist.engine.executor import PassExecutor, pass_groups
from shapdist.engine.store import MemoryStore
from shapdist.games.job import Job, Shard
from shapdist.partitions.passes import Passes
from shapdist.partitions.workers import Threads
from shapdist.plan.game import SUBSETS

# The passes that a group of subsets takes, on average. Other shards use the subsets' fits, and take one.
_SUBSET_PASSES = 2.5
_PARTITIONS_TRIED = 2


class _Asked(Exception):
    """Shards have asked for a pass of the function that is its argument."""


class _Unwilling(Threads):
    """`Workers` that make no pass."""

    def total(self, function: Callable[[Any], Any], items: Sequence[Any]) -> NoReturn:
        raise _Asked(function)


def _seconds_a_row(function: Callable[[Any], object], partition: Any) -> float:
    start = time.perf_counter()
    function(partition)
    return (time.perf_counter() - start) / partition.rows


def fitting_seconds(job: Job, passes: Passes, shards: Sequence[Shard], cores: int) -> float:
    """About how long one round's shards take, on so many cores like those of the passes' workers."""
    workers, rows = passes.workers, sum(partition.rows for partition in passes.partitions)
    tried = sorted(passes.partitions, key=lambda partition: -partition.rows)[:_PARTITIONS_TRIED]
    passes.workers, seconds = _Unwilling(), 0.0
    for table in sorted({shard.table for shard in shards}):
        own = [shard for shard in shards if shard.table == table]
        group, start = max(pass_groups(own), key=_size), time.perf_counter()
        try:
            PassExecutor(job, passes).execute(group, MemoryStore(), lambda stored: None)
            taken = time.perf_counter() - start
        except _Asked as asked:
            # The driver takes about as long after each pass as it has taken before the first.
            taken = time.perf_counter() - start
            pace = min(workers.map(partial(_seconds_a_row, *asked.args), tried))
            taken += pace * max(rows / cores, tried[0].rows)
            taken *= _SUBSET_PASSES if table == SUBSETS else 1
        seconds += taken * _size(own) / _size(group)
    passes.workers = workers
    return seconds


def _size(shards: Sequence[Shard]) -> int:
    return sum(shard.size + 1 for shard in shards)
