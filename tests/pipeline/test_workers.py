"""`Workers` on real Dask worker processes."""

import os
import platform
import time
from functools import partial

import numpy as np
import psutil
import pytest
from distributed import Client

import shapdist
from shapdist.engine.dask_workers import DaskWorkers, run_length
from shapdist.partitions.workers import Threads
from shapdist.waiting import in_background
from tests.analysis.tasks import IMPUTED, as_tasks, result_of
from tests.pipeline.servers import PATIENCE, Cluster, until


@pytest.fixture
def client(cluster):
    with Client(cluster.address, set_as_default=False) as client:
        yield client


def noise(seed):
    """Sums that show the order of their additions in their last bits, and a list that shows it outright."""
    return None if seed % 7 == 3 else (np.random.default_rng(seed).normal(size=50), [seed])


@pytest.mark.parametrize("count", [0, 1, 8, 9, 75, 318])
def test_a_total_is_that_of_threads_to_the_last_bit(client, count):
    done = []
    total = DaskWorkers(client, on_item=lambda: done.append(1)).total(noise, range(count))
    np.testing.assert_equal(total, Threads().total(noise, range(count)))
    assert len(done) == count
    until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


@pytest.mark.parametrize(
    ("items", "cores", "length"),
    [(400, 2, 8), (40, 2, 4), (400, 100, 2), (9, 2, 1), (150, 100, 1), (3, 0, 1)],
)
def test_a_task_takes_several_items_only_where_no_core_then_waits(items, cores, length):
    assert run_length(items, cores) == length


def test_a_few_items_are_spread_over_the_workers_and_return_in_order(client):
    items = [("a", [1]), {"b": 2}]
    found = DaskWorkers(client).map(lambda item: (item, os.getpid()), items)
    assert [item for item, _ in found] == items
    assert len({process for _, process in found}) == 2


def test_an_error_ends_a_pass_at_once_and_reaches_no_log(client, cluster, tmp_path):
    secret = "Mrs Quimby"

    def read(index):
        (tmp_path / str(index)).touch()
        if index == 1:
            raise shapdist.InputError(f"The cell {secret} is no number.")
        time.sleep(0.05)

    with pytest.raises(shapdist.InputError, match=secret):
        DaskWorkers(client).total(read, range(200))
    assert len(list(tmp_path.iterdir())) < 64
    assert secret not in cluster.log.read_text()


def test_the_workers_that_fail_a_check_are_named(client):
    address, process = client.run(os.getpid).popitem()

    def check():
        if os.getpid() == process:
            raise shapdist.InputError("It is not mounted.")

    assert {who: str(error) for who, error in DaskWorkers(client).refusals(check).items()} == {
        address: "It is not mounted."
    }


def test_rows_that_workers_prepare_give_the_numbers_of_threads(client, monkeypatch):
    as_tasks(monkeypatch)
    keys = IMPUTED | {"inference": True, "bootstrap": False}
    done = []
    found = result_of(keys, DaskWorkers(client, on_item=lambda: done.append(1)))
    assert len(done) > 8
    assert found.to_dict() == result_of(keys, Threads(1)).to_dict()


def die_once(folder, seed):
    if seed == 13 and not (folder / "died").exists():
        until((folder / "progress").exists)
        (folder / "died").touch()
        os._exit(1)
    return noise(seed)


def test_a_branch_that_dask_gives_up_is_tried_again(tmp_path):
    with Cluster(tmp_path, env={"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}) as cluster:
        worker = cluster.add_worker()
        with Client(cluster.address, set_as_default=False) as client:
            workers = DaskWorkers(client, on_item=(tmp_path / "progress").touch)
            total = in_background(lambda: workers.total(partial(die_once, tmp_path), range(20)))
            worker.wait(PATIENCE)
            cluster.add_worker()
            np.testing.assert_equal(total.result(PATIENCE), Threads().total(noise, range(20)))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Other C libraries have no malloc_trim.")
def test_memory_that_a_task_has_freed_does_not_pause_its_worker(bare):
    def fragment(_):
        """Fill the worker with small blocks, and keep a few among them, as a partition's sums are kept."""
        blocks = []
        while psutil.Process().memory_info().rss < 850e6:
            blocks += [np.ones(4096) for _ in range(100)]
        np.kept = blocks[::100]

    bare.add_worker("--memory-limit", "1GB")
    with Client(bare.address, set_as_default=False) as client:
        DaskWorkers(client).map(fragment, [None])
        until(lambda: {each["status"] for each in client.scheduler_info()["workers"].values()} == {"running"})
        assert max(client.run(lambda: psutil.Process().memory_info().rss).values()) < 600e6
