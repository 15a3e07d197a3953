"""A real PostgreSQL server of the tests' own, on a free port of loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.pipeline.servers import free_port, until

# It has the characters that a URL must escape.
PASSWORD = "hunter2hunter2 @/?&%"


def _programs():
    """Debian keeps the server's programs off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed.")
    return Path(found).resolve().parent


def _has_started(server, log):
    assert server.poll() is None, log.read_text()
    return "ready to accept connections" in log.read_text()


class Database:
    """The server's one user owns everything, so only shapdist keeps a query from writing."""

    def __init__(self, port):
        self.url = f"postgresql://analyst@127.0.0.1:{port}/postgres"

    @contextmanager
    def cursor(self):
        from adbc_driver_postgresql.dbapi import connect

        url = f"{self.url}?password={quote(PASSWORD, safe='')}"
        with connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            yield cursor

    def execute(self, *statements):
        with self.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def put(self, name, table):
        with self.cursor() as cursor:
            cursor.adbc_ingest(name, table, mode="replace")

    def data(self, query, **parameters):
        return {"database": self.url, "query": query, "parameters": parameters}


@contextmanager
def running_database():
    programs = _programs()
    # The server refuses to run as root, and its user cannot enter pytest's folders.
    account = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if account else ():
            shutil.chown(path, **account)
        options = [
            "-U",
            "analyst",
            "--pwfile",
            "password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--locale",
            "C",
        ]
        subprocess.run(
            [programs / "initdb", "-D", "data", "--no-sync", *options],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **account,
        )
        command = [programs / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen([*command, "-c", "TimeZone=UTC"], cwd=folder, stderr=log, **account) as server,
        ):
            try:
                until(lambda: _has_started(server, folder / "log"))
                yield Database(port)
            finally:
                server.send_signal(signal.SIGINT)
