"""Timing shapdist's commands as a user runs them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, which also stands in for the user's own Prefect settings and database."""
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            del os.environ[name]
        os.environ.update(
            PREFECT_HOME=f"{folder}/prefect", PREFECT_SERVER_ANALYTICS_ENABLED="false", DO_NOT_TRACK="1"
        )
        yield Path(folder)


@contextmanager
def running_prefect() -> Iterator[None]:
    """Commands use one server that is already running."""
    from shapdist.pipeline.server import PrefectServer

    with PrefectServer(ephemeral=True) as server:
        os.environ.update(PREFECT_API_URL=f"{server.wait()}/api", PREFECT_API_AUTH_STRING=server.password)
        try:
            yield
        finally:
            del os.environ["PREFECT_API_URL"], os.environ["PREFECT_API_AUTH_STRING"]


def timed(*arguments: object) -> tuple[float, str]:
    """The wall time and the output of `python ARGUMENTS`."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stdout
