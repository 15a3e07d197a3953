"""One Prefect server and one Dask cluster for all the tests that do not need their own."""

import os
from contextlib import ExitStack

import pytest

from tests.pipeline.servers import Cluster


@pytest.fixture(scope="session")
def prefect_home(tmp_path_factory):
    return tmp_path_factory.mktemp("prefect")


@pytest.fixture(scope="session")
def prefect_server(prefect_home):
    from shapdist.pipeline.server import PrefectServer

    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            use_only(patch, HOME=prefect_home, SERVER_SERVICES_SCHEDULER_LOOP_SECONDS=1)
            server = stack.enter_context(PrefectServer(ephemeral=False))
        server.wait()
        yield server


def use_only(patch, **settings):
    """Put these in place of whatever Prefect settings the environment has."""
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        patch.delenv(name)
    for name, value in (settings | {"SERVER_ANALYTICS_ENABLED": "false"}).items():
        patch.setenv(f"PREFECT_{name}", str(value))


@pytest.fixture
def prefect(prefect_server, prefect_home, monkeypatch):
    """A client of the server, which this process and its children use as a user's own."""
    url, password = f"{prefect_server.url}/api", prefect_server.password
    use_only(monkeypatch, HOME=prefect_home, API_URL=url, API_AUTH_STRING=password, RUNNER_POLL_FREQUENCY=1)
    from prefect import get_client
    from prefect.events.worker import EventsWorker
    from prefect.settings import temporary_settings

    # A process has one sender of events, which keeps to its first server until it is drained.
    EventsWorker.drain_all(timeout=5, at_exit=False)
    settings = {
        "api.url": url,
        "api.auth_string": password,
        "results.local_storage_path": prefect_home / "storage",
    }
    with temporary_settings(settings), get_client(sync_client=True) as client:
        yield client


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """Two workers that heed gate.py, and a new one for any that an earlier test has killed."""
    while sum(worker.poll() is None for worker in shared_cluster.workers) < 2:
        shared_cluster.add_worker("--preload", "tests.pipeline.gate")
    return shared_cluster


@pytest.fixture(scope="session")
def bare_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def bare(bare_cluster):
    """A scheduler with no workers."""
    yield bare_cluster
    bare_cluster.kill_workers()


@pytest.fixture(scope="session")
def env(tmp_path_factory):
    """The environment of a command that starts its own Prefect server."""
    unset = {name: None for name in ("PREFECT_API_URL", *os.environ) if name.startswith("PREFECT_")}
    return unset | {"PREFECT_HOME": str(tmp_path_factory.mktemp("prefect"))}


@pytest.fixture
def gate(tmp_path):
    """Holds a run in tmp_path/out after two shards, until it is unlinked."""
    (tmp_path / "gate").touch()
    yield tmp_path / "gate"
    (tmp_path / "gate").unlink(missing_ok=True)
