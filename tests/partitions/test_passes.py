import gc
import threading
import weakref
from functools import partial, reduce
from operator import add

import numpy as np
import pytest

from shapdist.partitions import passes
from shapdist.partitions.passes import Partitioned, Passes
from shapdist.partitions.workers import FAN_IN, Threads


@pytest.mark.parametrize("count", [1, 7, 8, 9, 64, 65, 530])
def test_threads_add_in_the_fixed_tree(count):
    values = np.random.default_rng(count).lognormal(0, 8, count).tolist()
    level = values
    while len(level) > 1:
        level = [reduce(add, level[start : start + FAN_IN]) for start in range(0, len(level), FAN_IN)]
    assert Threads(3).total(lambda value: (value, [value]), values) == (level[0], values)


def test_calls_that_run_together_share_their_passes():
    reads = []
    pieces = Partitioned(Passes(range(5), Threads(2))).each(lambda n: reads.append(n) or n)
    odd = pieces.each(lambda n: n if n % 2 else None)

    def chained(steps):
        return [odd.total(lambda n, power=power: n**power) for power in range(steps)]

    def nested():
        return pieces.together([partial(chained, 3), partial(pieces.total, lambda n: n)])

    assert pieces.together([partial(chained, 2), nested, list]) == [[2, 4], [[2, 4, 10], 10], []]
    assert len(reads) == 3 * 5


@pytest.mark.parametrize("in_pass", [False, True])
def test_an_error_ends_all_calls(in_pass):
    pieces = Partitioned(Passes(range(3), Threads(2)))
    fails = partial(pieces.total, lambda n: 1 / n) if in_pass else lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        pieces.together([partial(pieces.total, abs), fails, partial(pieces.total, abs)], at_once=2)


def test_a_call_that_waits_for_a_lock_does_not_hold_up_the_pass(monkeypatch):
    monkeypatch.setattr(passes, "_PATIENCE_SECONDS", 0)
    pieces, lock = Partitioned(Passes(range(3), Threads(2))), threading.Lock()

    def locked():
        with lock:
            return pieces.total(abs)

    assert pieces.together([locked, locked]) == [3, 3]


def test_a_partitions_results_are_freed_without_the_garbage_collector():
    gc.disable()
    try:
        results = passes.apply_chains([(np.ones, np.cumsum), (np.ones, np.negative)], 3)
        assert [each.tolist() for each in results] == [[1, 2, 3], [-1, -1, -1]]
        references = list(map(weakref.ref, results))
        del results
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()
