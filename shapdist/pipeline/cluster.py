"""Starting or reaching the Dask cluster that a config asks for."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster, Nanny, Security, Worker
from distributed.comm.inproc import global_manager
from distributed.versions import VersionMismatchWarning

from shapdist.config.password import password_withheld
from shapdist.config.running import Dask, Slurm
from shapdist.config.wording import without_credentials
from shapdist.engine.faults import RESUME, RunError, SetupError

CONNECT_SECONDS = 5
_SILENT = logging.CRITICAL + 1
# Dask opens an HTTP port even with no dashboard, and by default on every interface.
_LOOPBACK = "127.0.0.1:0"
_NO_DASHBOARD: dict[str, Any] = {"dashboard": False, "dashboard_address": _LOOPBACK}
# Dask's profiler and its fast tick feed only the dashboard, and take a few percent of a core in each process.
QUIET = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"}
_SETTINGS = QUIET | {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Rows must not reach a disk.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    # By Dask's own setting, glibc maps every array anew, which makes reading a partition three times as slow.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**26,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**24,
}
# After this long without a heartbeat, a worker that we started is replaced. Dask's own limit is five minutes.
FROZEN_SECONDS = 30
_CLOSE_SECONDS = 3


@contextmanager
def connect(wanted: Dask, *, runs_code: bool) -> Iterator[Client]:
    """A client of the cluster. One that is started here is stopped here.

    A worker that `runs_code` of the user's may miss its heartbeats for long, without being frozen.
    """
    with ExitStack() as stack:
        # The run reports what goes wrong in its own words.
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(_SILENT)
        if wanted.scheduler:
            yield stack.enter_context(_closing(_reach(wanted)))
            return
        stack.enter_context(dask.config.set(_SETTINGS))
        if not runs_code:
            stack.enter_context(password_withheld())
        if wanted.workers and not runs_code:
            stack.enter_context(dask.config.set({"distributed.scheduler.worker-ttl": f"{FROZEN_SECONDS}s"}))
        stack.enter_context(_main_script_hidden())
        cluster = stack.enter_context(_slurm(wanted, wanted.slurm) if wanted.slurm else _local(wanted))
        yield stack.enter_context(_closing(Client(cluster, set_as_default=False)))


@contextmanager
def _closing(client: Client) -> Iterator[Client]:
    try:
        yield client
    finally:
        # Closing raises whatever ended its attempt to reconnect, which must not hide the run's own outcome.
        with suppress(Exception):
            client.close(timeout=_CLOSE_SECONDS)
        # Else its finaliser would wait for a frozen scheduler again.
        client.status = "closed"


def _reach(wanted: Dask) -> Client:
    tls = wanted.tls
    for path in filter(None, (tls.ca, tls.cert, tls.key) if tls else ()):
        if not Path(path).is_file():
            raise SetupError(f"dask.tls: there is no file {path}.")
    security = tls and Security(
        tls_ca_file=tls.ca, tls_client_cert=tls.cert, tls_client_key=tls.key, require_encryption=True
    )
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return Client(wanted.scheduler, security=security, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise SetupError(
            without_credentials(f"No Dask scheduler answers at {wanted.scheduler} ({cause}). ")
            + "Check that it runs and that the address is right; one at tls:// needs `dask.tls`."
        ) from None


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep spawned workers from running the user's script again. multiprocessing skips a "__main__"."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


class _OwnWorker(Worker):
    """Keeps to loopback, and closes without waiting for the shards it has begun, so that Ctrl-C is prompt."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | _NO_DASHBOARD)
        if self.nanny:
            # Ctrl-C reaches every process of the terminal, but it is the run that stops its workers.
            signal.signal(signal.SIGINT, lambda *_: None)

    async def close(self, **options: Any) -> Any:  # type: ignore[override]
        options["executor_wait"] = False
        return await super().close(**options)


class _OwnNanny(Nanny):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["worker_class"] = _OwnWorker
        super().__init__(*arguments, **options)


def _local(wanted: Dask) -> LocalCluster:
    start = partial(
        LocalCluster, scheduler_kwargs=_NO_DASHBOARD, silence_logs=_SILENT, memory_limit=wanted.memory or 0
    )
    if wanted.workers:
        # Whoever can reach a scheduler can run code on it, and this machine's other users can reach loopback.
        try:
            return start(
                n_workers=wanted.workers,
                threads_per_worker=wanted.threads or 1,
                worker_class=_OwnNanny,
                security=True,
            )
        except (RuntimeError, OSError) as error:
            raise RunError(
                f"The Dask workers did not start ({error}). They may need more memory: raise `dask.memory`, "
                f"or start fewer. {RESUME}"
            ) from None
    # Else Dask names even in-process addresses after its route to a public host, and warns if there is none.
    global_manager._ip = getattr(global_manager, "_ip", None) or "127.0.0.1"
    # The kernel releases the GIL, so threads use all cores on one copy of the data.
    return start(n_workers=1, threads_per_worker=wanted.threads, worker_class=_OwnWorker)


def _slurm(wanted: Dask, slurm: Slurm) -> Any:
    try:
        from shapdist.pipeline.slurm import SlurmJobs
    except ImportError:
        raise SetupError('dask.slurm needs dask-jobqueue. Install "shapdist[slurm]".') from None
    return SlurmJobs(
        wanted.workers or 1,
        cores=wanted.threads or 1,
        memory=wanted.memory,
        # The nodes must reach the scheduler, so it cannot keep to loopback; only this run's keys open it.
        security=True,
        shared_temp_directory=dask.config.get("jobqueue.slurm.shared-temp-directory") or str(Path.home()),
        scheduler_options=dask.config.get("jobqueue.slurm.scheduler-options") | _NO_DASHBOARD,
        worker_extra_args=[
            *(dask.config.get("jobqueue.slurm.worker-extra-args") or []),
            *("--no-dashboard", "--dashboard-address", _LOOPBACK),
        ],
        **slurm.model_dump(),
    )
