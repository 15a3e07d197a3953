"""Real servers and commands as separate processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
# Far longer than anything takes, so that a busy machine fails no test.
PATIENCE = 120


def until(condition):
    """Wait for a condition to hold, and return its value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def started(*arguments, env=None, **options):
    """`python -m ARGUMENTS`, as a terminal starts it. It and its children are killed at the end."""
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = psutil.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        env={key: value for key, value in (os.environ | (env or {})).items() if value is not None},
        start_new_session=True,
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )
    signal.signal(signal.SIGINT, handler)
    with process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in [*process.children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()


class Cluster(ExitStack):
    """A Dask scheduler, to which workers are added. All log to one file."""

    def __init__(self, folder, *options, protocol="tcp", env=None):
        super().__init__()
        self.folder, self.options, self.log = folder, options, folder / "dask.log"
        self.workers = []
        port = free_port()
        self.address = f"{protocol}://127.0.0.1:{port}"
        self.scheduler = self._start("scheduler", "--host", self.address, env=env)
        until(lambda: "Scheduler at" in self.log.read_text())

    def add_worker(self, *options, env=None):
        joined = self.log.read_text().count("Registered to")
        own = ("--no-nanny", "--nthreads", 1, "--host", "127.0.0.1", "--local-directory", self.folder)
        worker = self._start("worker", self.address, *own, *options, env=env)
        self.workers.append(worker)
        until(lambda: self.log.read_text().count("Registered to") > joined)
        return worker

    def kill_workers(self):
        left = self.log.read_text().count("Remove worker")
        for worker in self.workers:
            worker.kill()
        until(lambda: self.log.read_text().count("Remove worker") >= left + len(self.workers))
        self.workers.clear()

    def _start(self, role, *options, env):
        quiet = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        log = self.enter_context(self.log.open("a"))
        command = (f"distributed.cli.dask_{role}", *options, *quiet, *self.options)
        return self.enter_context(started(*command, stdout=log, stderr=log, cwd=ROOT, env=env))
