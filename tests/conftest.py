import gc
import os

import pytest
from hypothesis import settings

from tests.postgres import PASSWORD, running_database

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# The tests fill all cores, so idle BLAS threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Each collection of garbage walks through all that numba and Prefect have imported.
gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def database_server():
    pytest.importorskip("adbc_driver_postgresql")
    with running_database() as server:
        yield server


@pytest.fixture
def database(database_server, monkeypatch):
    """A PostgreSQL server, whose password is in the environment."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    return database_server


def pytest_addoption(parser):
    parser.addoption("--renew", action="store_true", help="Write real output and pictures into the manual.")
