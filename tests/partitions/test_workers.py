import pytest

from shapdist.partitions import workers
from shapdist.partitions.workers import Threads, WhereFaster


class Cluster:
    def __init__(self, cores):
        self.cores, self.calls = cores, 0

    def map(self, function, items):
        self.calls += 1
        return Threads().map(function, items)


@pytest.mark.parametrize(("cores", "items", "calls"), [(100, 5, 1), (8, 5, 1), (7, 50, 0), (100, 4, 0)])
def test_rows_are_sent_only_where_that_brings_many_more_cores(cores, items, calls, monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 4)
    cluster = Cluster(cores)
    assert WhereFaster(cluster).map(abs, range(-items, 0)) == list(range(items, 0, -1))
    assert cluster.calls == calls
