"""The order in which a job's shards are handed out."""

from collections.abc import Iterator, Sequence
from itertools import count

from shapdist.games.job import Job, Read, Shard

# A Dask task costs a few milliseconds, so tiny shards travel together.
BATCH_SECONDS = 0.25


def rounds(job: Job, read: Read) -> Iterator[list[Shard]]:
    """Each round's shards, longest first. `read` must know them all before the next round is asked for."""
    for rounds_done in count():
        shards = job.plan(read, rounds_done)
        if not shards:
            return
        yield sorted(shards, key=lambda shard: -shard.seconds)


def batches(shards: Sequence[Shard], threads: int) -> list[list[Shard]]:
    """The shards in their order, grouped into tasks, of which each thread still gets several."""
    limit = min(BATCH_SECONDS, sum(shard.seconds for shard in shards) / (4 * max(threads, 1)))
    grouped: list[list[Shard]] = []
    filled = limit
    for shard in shards:
        if filled >= limit:
            grouped.append([])
            filled = 0.0
        grouped[-1].append(shard)
        filled += shard.seconds
    return grouped
