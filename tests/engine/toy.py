"""Small jobs whose right tables are plain to see."""

import pyarrow as pa

from shapdist.games.job import Shard


class Squares:
    """Round 0 squares 0, 1, … and round 1 adds the squares up."""

    def __init__(self, count=6, *, before=lambda shard: None, seconds=1.0):
        self.count, self.before, self.seconds = count, before, seconds

    def plan(self, read, rounds_done):
        if rounds_done == 0:
            return [Shard("squares", str(i), 1, self.seconds, i) for i in range(self.count)]
        if rounds_done == 1:
            squares = [read("squares", str(i))["value"][0].as_py() for i in range(self.count)]
            return [Shard("sums", "all", 1, self.seconds, squares)]
        return []

    def evaluate(self, shard):
        self.before(shard)
        return pa.table({"value": [shard.spec**2 if shard.table == "squares" else sum(shard.spec)]})


def total(read):
    return read("sums", "all")["value"][0].as_py()
