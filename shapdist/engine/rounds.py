"""The order in which a job's shards are handed out."""

from collections.abc import Iterator, Sequence
from itertools import count

from shapdist.games.job import Job, Read, Shard

# A Dask task costs several milliseconds, so short shards travel together.
SHORTEST_BATCH, LONGEST_BATCH = 0.25, 5.0
_BATCHES_A_THREAD = 4


def rounds(job: Job, read: Read) -> Iterator[list[Shard]]:
    """Each round's shards, longest first. `read` must know them all before the next round is asked for."""
    for rounds_done in count():
        shards = job.plan(read, rounds_done)
        if not shards:
            return
        yield sorted(shards, key=lambda shard: -shard.seconds)


def batches(shards: Sequence[Shard], threads: int) -> list[list[Shard]]:
    """The shards in their order, grouped into tasks that shrink towards the end, so threads end together."""
    left, share = sum(shard.seconds for shard in shards), 1 / (_BATCHES_A_THREAD * max(threads, 1))
    least = min(SHORTEST_BATCH, share * left)
    grouped: list[list[Shard]] = []
    room = 0.0
    for shard in shards:
        if not grouped or shard.seconds > room:
            grouped.append([])
            room = min(max(share * left, least), LONGEST_BATCH)
        grouped[-1].append(shard)
        room -= shard.seconds
        left -= shard.seconds
    return grouped
