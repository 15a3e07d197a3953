import pyarrow as pa
import pytest

from shapdist.engine.executor import PassExecutor
from shapdist.engine.rounds import run_rounds
from shapdist.engine.store import MemoryStore
from shapdist.games.job import Shard
from shapdist.partitions.passes import Partitioned, Passes
from shapdist.partitions.workers import Threads


class Multiples:
    """Each shard sums a multiple of the partitions, which are the numbers from 0 to 9."""

    def __init__(self, broken=None):
        self.reads, self.broken = [], broken
        self.passes = Passes(range(10), Threads())
        self.pieces = Partitioned(self.passes).each(lambda number: self.reads.append(number) or number)

    def plan(self, read, rounds_done):
        tables = [] if rounds_done else ["replicates"] * 2 + ["subsets"] * 8
        return [Shard(table, str(index), 128, 1.0, index) for index, table in enumerate(tables)]

    def evaluate(self, shard):
        if shard.spec == self.broken:
            raise ZeroDivisionError
        return pa.table({"sum": [self.pieces.total(lambda number: number * shard.spec)]})


def test_a_group_shares_its_pass_and_is_kept_when_a_later_one_fails():
    store, job = MemoryStore(), Multiples(broken=7)
    with pytest.raises(ZeroDivisionError):
        run_rounds(job, store, PassExecutor(job, job.passes))
    assert list(store.tables) == [("subsets", name) for name in "2345"]
    job = Multiples()
    run_rounds(job, store, PassExecutor(job, job.passes))
    assert len(job.reads) == 2 * 10
    assert {int(name): rows["sum"][0].as_py() for (_, name), rows in store.tables.items()} == {
        index: 45 * index for index in range(10)
    }
