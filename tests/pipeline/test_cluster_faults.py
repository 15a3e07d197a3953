"""Schedulers and workers that freeze, fail, or run another Python."""

import pickle
import signal

import psutil
import pytest

import shapdist
from shapdist.engine.faults import RunError
from shapdist.engine.serialised import Serialised
from shapdist.waiting import in_background
from tests.engine.toy import Squares
from tests.pipeline.hurried import hurried, hurry
from tests.pipeline.runs import assert_whole, shard_times, waiting_workers, write_config
from tests.pipeline.servers import PATIENCE, ROOT, Cluster, started, until

pytestmark = pytest.mark.usefixtures("prefect")
# A second Python may not be installed, so this one poses as another, and ends if it is asked to run anything.
OTHER_PYTHON = """
import os, distributed.versions as versions

def dask_setup(server):
    real = versions.get_package_info
    versions.get_package_info = lambda packages: real(packages) | {"python": "3.99.0.final.0"}
    server.handlers["run_function"] = server.handlers["run"] = lambda **_: os._exit(1)
"""


def test_a_scheduler_on_another_python_is_refused_and_runs_nothing(tmp_path):
    with Cluster(tmp_path, "--preload", OTHER_PYTHON) as cluster:
        with pytest.raises(shapdist.InputError, match=r"scheduler runs Python 3\.99, and this program"):
            shapdist.run(write_config(tmp_path), scheduler=cluster.address)
        assert cluster.scheduler.poll() is None


def test_a_worker_on_another_python_is_refused_and_runs_nothing(tmp_path, bare, monkeypatch):
    monkeypatch.setattr("shapdist.pipeline.supervision._WORKERS_CHECK_SECONDS", PATIENCE)
    worker = bare.add_worker("--preload", OTHER_PYTHON)
    with pytest.raises(shapdist.InputError, match=r"worker at \S+ runs Python 3\.99"):
        shapdist.run(write_config(tmp_path), scheduler=bare.address)
    assert worker.poll() is None


def test_a_job_is_never_unpacked_by_another_python(monkeypatch):
    serialised = pickle.loads(pickle.dumps(Serialised(Squares(before=lambda shard: None))))
    monkeypatch.setattr("shapdist.engine.serialised.PYTHON", "3.99")
    with pytest.raises(shapdist.InputError, match=r"runs Python 3\.99"):
        _ = serialised.value


def test_a_frozen_scheduler_ends_the_run_with_one_message(tmp_path, gate):
    with Cluster(tmp_path) as cluster:
        cluster.add_worker("--preload", "tests.pipeline.gate")
        with hurried(tmp_path, "run", write_config(tmp_path), "--scheduler", cluster.address) as run:
            until(lambda: waiting_workers(tmp_path))
            hurry(tmp_path, "watch", SCHEDULER_SECONDS=1)
            cluster.scheduler.send_signal(signal.SIGSTOP)
            _, errors = run.communicate(timeout=PATIENCE)
    assert (run.returncode, errors.count("\n")) == (1, 1), errors
    assert "The Dask scheduler has not answered" in errors
    finished = shard_times(tmp_path / "out")
    shapdist.run(write_config(tmp_path))
    assert_whole(tmp_path / "out")
    assert finished.items() < shard_times(tmp_path / "out").items()


def test_workers_that_are_all_frozen_end_the_run(tmp_path, bare, monkeypatch):
    monkeypatch.setattr("shapdist.pipeline.watch.WORKERS_SECONDS", 1)
    monkeypatch.setattr("shapdist.pipeline.supervision._WORKERS_CHECK_SECONDS", 0.5)
    worker = bare.add_worker()
    until(lambda: "Starting established connection" in bare.log.read_text().rpartition("Registered to")[2])
    worker.send_signal(signal.SIGSTOP)
    # A worker that froze just before it could say that it runs counts as none.
    with pytest.raises(RunError, match=r"no sign of life|no workers"):
        shapdist.run(write_config(tmp_path, dask={"scheduler": bare.address, "wait": 1}))


def test_a_frozen_worker_of_our_own_is_replaced(tmp_path, gate, monkeypatch):
    import dask

    monkeypatch.setattr("shapdist.pipeline.cluster.FROZEN_SECONDS", 6)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    config = write_config(tmp_path, dask={"workers": 1, "wait": PATIENCE})
    with dask.config.set({"distributed.worker.preload": ["tests.pipeline.gate"]}):
        run = in_background(lambda: shapdist.run(config))
        psutil.Process(until(lambda: waiting_workers(tmp_path))[0]).suspend()
        gate.unlink()
        run.result(PATIENCE)
    assert_whole(tmp_path / "out")


def test_a_workers_own_failure_is_not_taken_for_a_lost_scheduler(tmp_path, bare):
    from distributed import Client

    def fail_with(error):
        from shapdist.games.subsets import SubsetJob

        def evaluate(job, shard):
            raise error

        SubsetJob.evaluate = evaluate

    bare.add_worker()
    for error, words in [
        (OSError(28, "", "/scratch/cache"), r"worker at \S+ failed at /scratch/cache: No space left"),
        (MemoryError(), "worker ran out of memory"),
    ]:
        with Client(bare.address, set_as_default=False) as client:
            client.run(fail_with, error)
        with pytest.raises(RunError, match=words):
            shapdist.run(write_config(tmp_path), scheduler=bare.address)


def test_no_rows_are_spilled_by_a_users_worker_or_our_own(tmp_path, bare, gate):
    eager = {
        "DASK_DISTRIBUTED__WORKER__MEMORY__SPILL": "0.001",
        "DASK_DISTRIBUTED__WORKER__MEMORY__TARGET": "0.001",
        "DASK_TEMPORARY_DIRECTORY": str(tmp_path / "scratch"),
    }
    bare.add_worker("--memory-limit", "8GB", "--preload", "tests.pipeline.gate", env=eager)
    with started("shapdist", "run", write_config(tmp_path), "--scheduler", bare.address):
        until(lambda: waiting_workers(tmp_path))
        until(
            lambda: "kept off the disk" in bare.log.read_text() or list(bare.folder.rglob("serialised_job*"))
        )
        assert not list(bare.folder.rglob("serialised_job*"))
    bare.kill_workers()
    config = write_config(tmp_path, dask={"workers": 1, "memory": "8GB"})
    gated = {"DASK_DISTRIBUTED__WORKER__PRELOAD": "['tests.pipeline.gate']", "PYTHONPATH": str(ROOT)}
    with started("shapdist", "run", config, env=eager | gated):
        until(lambda: len(waiting_workers(tmp_path)) == 2)
        # A worker that may spill makes the folder "storage" as it starts.
        (own,) = tmp_path.glob("scratch/*/*worker-*/")
        assert not list(own.iterdir())
