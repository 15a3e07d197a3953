"""What a run would cost, from a short trial on this machine."""

import random
import sys
import time
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

from numba.core.event import install_timer

from shapdist.analysis.placing import Site, placement_of, sent_job
from shapdist.analysis.stages import prepare
from shapdist.analysis.trial_passes import fitting_seconds
from shapdist.config.schema import Config
from shapdist.config.sensitivity import SensitivityConfig
from shapdist.engine.memory import held_bytes, resident_bytes, threads_with_room
from shapdist.engine.rounds import rounds
from shapdist.engine.shard_files import encode
from shapdist.engine.store import MemoryStore, Tables
from shapdist.games.job import Job, Shard
from shapdist.partitions.workers import Workers
from shapdist.threads import for_each, one_blas_thread

# The trial of each table goes on for this long, and then finishes the shards that it has begun.
TRIAL_SECONDS = 1.5
# Only a finished round tells how many more orderings sampling needs, so that is worth a longer trial.
SAMPLED_TRIAL_SECONDS = 5.0
# Starting Prefect and Dask, and that with drawing the report, whatever the job.
STARTING_SECONDS, FIXED_SECONDS = 3.0, 4.0
FIXED_BYTES = 300e6
# Reading stored shards back and reducing them, on one core.
REDUCE_BYTES_A_SECOND = 100e6


@dataclass(frozen=True)
class Quote:
    """A run's size, time and memory. With `at_least`, sampling may need more rounds than are counted."""

    rows: int
    players: list[str]
    method: str
    route: str
    partitions: int
    subsets: int
    shards: int
    cores: int
    seconds: float
    fitting_seconds: float
    memory_bytes: int
    worker_memory_bytes: int
    disk_bytes: int
    at_least: bool
    warnings: list[str]


class _Fitting(NamedTuple):
    """The shards that could be planned, their time and bytes, and whether more may follow."""

    shards: list[Shard]
    seconds: float
    disk: float
    at_least: bool


def quote(config: Config | SensitivityConfig, site: Site, cores: int, workers: Workers) -> Quote:
    """Check the config's data, and quote its run on a cluster of so many cores like this machine's."""
    compiling: list[float] = []
    start = time.perf_counter()
    with _compile_timer(compiling):
        prepared = prepare(config, workers=workers, site=site)
    preparing = time.perf_counter() - start - sum(compiling)
    plan, footprint, placement = prepared.plan, prepared.footprint, placement_of(prepared, site.cluster)
    command = max(_peak_bytes(), resident_bytes() + placement.command)
    is_sampled = plan.method == "sampled"
    if prepared.passes:
        # The passes have shown how large a running cluster is.
        cores = workers.cores or cores
        first = next(rounds(prepared.job, MemoryStore().read))
        seconds = fitting_seconds(prepared.job, prepared.passes, first, cores)
        fitting = _Fitting(first, seconds, footprint.shards, is_sampled)
    else:
        # A user's model may let one thread in at a time.
        serial = isinstance(config, SensitivityConfig) and config.names_code
        threads = 1 if serial else placement.threads or threads_with_room(footprint, keeps_shards=False)
        fitting = _tried(_Trial(prepared.job, threads, keeps_tables=is_sampled), cores, is_sampled)
    if placement.threads:
        # The trial has shown what the threads take.
        command = max(command, _peak_bytes())
    return Quote(
        rows=plan.rows,
        players=plan.players,
        method=plan.method,
        route="partitioned" if prepared.passes else "memory",
        partitions=len(prepared.passes.partitions) if prepared.passes else 0,
        subsets=sum(shard.size for shard in fitting.shards if shard.table == "subsets") or plan.subsets,
        shards=len(fitting.shards),
        cores=cores,
        seconds=FIXED_SECONDS + preparing + fitting.seconds + fitting.disk / REDUCE_BYTES_A_SECOND,
        fitting_seconds=fitting.seconds,
        memory_bytes=int(FIXED_BYTES + command + placement.local_workers),
        worker_memory_bytes=footprint.in_worker(held_bytes(sent_job(prepared)), site.cluster.threads or 1),
        disk_bytes=int(fitting.disk),
        at_least=fitting.at_least,
        warnings=plan.warnings,
    )


def seconds_together(quotes: Collection[Quote]) -> float:
    """The time of these runs as one experiment, which starts its servers once."""
    return sum(each.seconds for each in quotes) - STARTING_SECONDS * max(len(quotes) - 1, 0)


def _tried(trial: "_Trial", cores: int, is_sampled: bool) -> _Fitting:
    """The cost of a job that holds its rows, from some shards of each round and table."""
    planned: list[Shard] = []
    seconds = disk = 0.0
    for shards in rounds(trial.job, lambda table, name: trial.tables[table, name]):
        planned += shards
        costs = []
        for table in sorted({shard.table for shard in shards}):
            own = [shard for shard in shards if shard.table == table]
            pace, size = trial.of(
                own, SAMPLED_TRIAL_SECONDS if is_sampled and len(planned) == len(shards) else TRIAL_SECONDS
            )
            costs += [pace * shard.seconds for shard in own]
            disk += size
        seconds += max(sum(costs) / cores, *costs)
        if len(trial.tables) < len(planned):
            return _Fitting(planned, seconds, disk, is_sampled)
    return _Fitting(planned, seconds, disk, False)


class _Trial:
    def __init__(self, job: Job, threads: int, *, keeps_tables: bool) -> None:
        self.job, self.threads, self.keeps_tables = job, threads, keeps_tables
        self.tables: Tables = {}

    def of(self, shards: Sequence[Shard], budget: float) -> tuple[float, float]:
        """Try some shards. Returns their real time over their estimated time, and the bytes of them all."""
        waiting = random.Random(0).sample(shards, len(shards))
        taken: list[float] = []
        sizes: list[int] = []

        def evaluate(shard: Shard) -> None:
            start = time.perf_counter()
            with one_blas_thread():
                table = self.job.evaluate(shard)
            sizes.append(len(encode(table)))
            taken.append(time.perf_counter() - start)
            if self.keeps_tables:
                self.tables[shard.table, shard.name] = table

        while len(taken) < len(waiting) and sum(taken) < budget * self.threads:
            wave = waiting[len(taken) :][: self.threads]
            compiling: list[float] = []
            with _compile_timer(compiling):
                for_each(evaluate, wave, brief=False)
            taken[-len(wave) :] = [max(seconds - sum(compiling), 0) for seconds in taken[-len(wave) :]]
        tried = waiting[: len(taken)]
        # Some shards count no subsets, and yet take room.
        scale = sum(shard.size + 1 for shard in shards) / sum(shard.size + 1 for shard in tried)
        return sum(taken) / (sum(shard.seconds for shard in tried) or 1), sum(sizes) * scale


def _compile_timer(durations: list[float]) -> AbstractContextManager[None]:
    """Record the time spent compiling, which the run will not spend again."""
    return install_timer("numba:compiler_lock", durations.append)


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
