"""Who evaluates a job's shards."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import pyarrow as pa

from shapdist.engine.store import Store
from shapdist.games.job import Job, Shard
from shapdist.partitions.passes import Passes
from shapdist.plan.game import SUBSETS
from shapdist.threads import for_each, one_blas_thread

# Is called with shards that have just been stored.
OnStored = Callable[[Sequence[Shard]], None]
# How long Ctrl-C may have to wait for the shard on the caller's own thread.
BRIEF_SECONDS = 0.2
# Shards that share their passes have at most so many subsets, which bounds what a pass returns and what a
# kill loses. Each of them also has a thread.
_GROUP_SUBSETS, _GROUP_SHARDS = 512, 64


class Executor(Protocol):
    """Evaluates the shards of one job."""

    def execute(self, shards: Sequence[Shard], store: Store, on_stored: OnStored) -> None:
        """Start the shards in their order, and return once the store has them all."""


def evaluate_shards(job: Job, shards: Iterable[Shard], write: Callable[[str, str, pa.Table], None]) -> None:
    """Evaluate the shards on this thread, and write each table as soon as it is done."""
    for shard in shards:
        with one_blas_thread():
            rows = job.evaluate(shard)
        write(shard.table, shard.name, rows)


@dataclass(frozen=True)
class ThreadExecutor:
    """An `Executor` on this process's threads.

    Attributes
    ----------
    serial : whether every shard stays on the caller's thread, for code that is bound to it.
    threads : how many shards may run at once, or 0 for one on each core.
    """

    job: Job
    serial: bool = False
    threads: int = 0

    def execute(self, shards: Sequence[Shard], store: Store, on_stored: OnStored) -> None:
        def evaluate(shard: Shard) -> None:
            evaluate_shards(self.job, [shard], store.write)
            on_stored([shard])

        if self.serial:
            for shard in shards:
                evaluate(shard)
        else:
            is_brief = all(shard.seconds <= BRIEF_SECONDS for shard in shards)
            for_each(evaluate, shards, brief=is_brief, threads=self.threads)


@dataclass(frozen=True)
class PassExecutor:
    """An `Executor` for a job that holds no rows. Its shards run here, in groups that share their passes."""

    job: Job
    passes: Passes

    def execute(self, shards: Sequence[Shard], store: Store, on_stored: OnStored) -> None:
        for group in pass_groups(shards):
            with one_blas_thread():
                tables = self.passes.together(
                    [partial(self.job.evaluate, each) for each in group], len(group)
                )
            for shard, rows in zip(group, tables, strict=True):
                store.write(shard.table, shard.name, rows)
            on_stored(group)


def pass_groups(shards: Sequence[Shard]) -> list[list[Shard]]:
    """The shards in groups of one table each, with those of the subsets first."""
    groups: list[list[Shard]] = []
    for shard in sorted(shards, key=lambda shard: (shard.table != SUBSETS, shard.table)):
        last = groups[-1] if groups and groups[-1][0].table == shard.table else []
        if 0 < len(last) < _GROUP_SHARDS and sum(each.size for each in [*last, shard]) <= _GROUP_SUBSETS:
            last.append(shard)
        else:
            groups.append([shard])
    return groups
