"""A run's one cluster: started or reached when it is first needed, and watched from then on."""

import pkgutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any, Self, TypeVar

from dask.utils import parse_bytes
from distributed import KilledWorker

from shapdist import __version__
from shapdist.config.running import Dask
from shapdist.engine.dask_tasks import Supervisor
from shapdist.engine.faults import RESUME, RunError, SetupError
from shapdist.engine.memory import WORKER_BYTES
from shapdist.engine.serialised import PYTHON, other_python, other_version
from shapdist.pipeline.cluster import connect
from shapdist.pipeline.signals import signals_held
from shapdist.pipeline.watch import LOST, watch, workers_of
from shapdist.pipeline.worker import too_small
from shapdist.waiting import ends_within, in_background

Value = TypeVar("Value")
WAIT_SECONDS = 20
SLURM_WAIT_SECONDS = 3600
_WORKERS_CHECK_SECONDS = 10
# A job that needs less than this of a worker would need no less on another route.
_WORTH_ASKING = WORKER_BYTES + 100_000_000
_VERSION = "shapdist:__version__"


class RunCluster(Supervisor):
    """The cluster that a config asks for. Leaving its block stops or leaves it.

    A request to a frozen cluster never returns, so each is made on another thread.

    Attributes
    ----------
    wanted : it may be changed until the cluster is first used.
    """

    client: Any

    def __init__(self, wanted: Dask, *, runs_code: bool) -> None:
        self.wanted, self._runs_code = wanted, runs_code
        self._stack, self._stop, self._lock = ExitStack(), threading.Event(), threading.Lock()
        self._connected: Future[Future[None]] | None = None
        self._is_checked = self._is_kept = False
        self._own = threading.local()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_kept:
            self.close()

    @contextmanager
    def kept(self) -> Iterator[Self]:
        """A block for several runs, none of which stops the cluster when it ends."""
        self._is_kept = True
        with closing(self):
            yield self

    def give_threads(self, threads: int) -> None:
        """Set the threads of the worker within this process. One that has another number is replaced."""
        if threads != self.wanted.threads and self._connected is not None:
            self.close()
            self._stop, self._connected = threading.Event(), None
        self.wanted = self.wanted.model_copy(update={"threads": threads})

    def close(self) -> None:
        with self._lock:
            self._stop.set()
        if self._connected is not None:
            with signals_held():
                # Workers that are still starting would otherwise be left behind.
                while not ends_within(60, self._connected):
                    pass
                self._stack.close()

    @contextmanager
    def in_use(self) -> Iterator[Any]:
        """The client, for a block in which Ctrl-C is put off until the next wait for the cluster."""
        with signals_held() as self._own.heed_signals:
            with self._lock:
                if self._stop.is_set():
                    raise RunError(LOST)
                self._connected = self._connected or in_background(self._connect)
            while not ends_within(60, self._connected, self._own.heed_signals):
                pass
            self._watch = self._connected.result()
            if self.wanted.scheduler and not self._is_checked:
                self.call(self._check_scheduler)
                self.briefly(self._check_workers)
                self._is_checked = True
            try:
                yield self.client
            except KilledWorker:
                raise RunError(
                    "Dask workers die again and again on this job, most likely for lack of memory. "
                    f"Give each worker more. {RESUME}"
                ) from None

    def _connect(self) -> Future[None]:
        """Start or reach the cluster. Returns the watch over it."""
        self.client = self._stack.enter_context(connect(self.wanted, runs_code=self._runs_code))
        wait = self.wanted.wait or (SLURM_WAIT_SECONDS if self.wanted.slurm else WAIT_SECONDS)
        return in_background(partial(watch, self.client, wait, self._runs_code, self._stop))

    def check(self) -> None:
        self._own.heed_signals()
        if self._watch.done():
            self._watch.result()
            raise RunError(LOST)

    def call(self, request: Callable[[], Value]) -> Value:
        answer = in_background(request)
        while not ends_within(60, answer, self.check):
            pass
        if isinstance(answer.exception(), CancelledError | OSError) or self.client.status != "running":
            raise RunError(LOST)
        return answer.result()

    def briefly(self, request: Callable[[], Value]) -> Value | None:
        answer = in_background(request)
        return self.call(answer.result) if ends_within(_WORKERS_CHECK_SECONDS, answer, self.check) else None

    def check_memory(self, needed: int) -> None:
        """Raise NoRoom if a worker may not use so many bytes. No cluster is started to find that out."""
        limits = {"A Dask worker": parse_bytes(self.wanted.memory)} if self.wanted.memory else {}
        if self.wanted.scheduler and needed > _WORTH_ASKING:
            # A cluster's faults matter only once it has work, and are raised again then.
            with suppress(SetupError, RunError), self.in_use() as client:
                workers = self.call(partial(workers_of, client))
                limits = {f"The Dask worker at {at}": each["memory_limit"] for at, each in workers.items()}
        for who, limit in limits.items():
            if error := too_small(who, limit, needed):
                raise error

    def _check_scheduler(self) -> None:
        # No check sends code: bytecode would crash another version of Python, and with it a shared cluster.
        versions = self.client.sync(self.client.scheduler.versions)
        _check_python("The Dask scheduler", versions["packages"]["python"])
        try:
            version = self.client.run_on_scheduler(pkgutil.resolve_name, _VERSION)
        except ImportError:
            version = None
        _check_version("The Dask scheduler", version)

    def _check_workers(self) -> None:
        for address, versions in self.client.get_versions()["workers"].items():
            _check_python(f"The Dask worker at {address}", versions["packages"]["python"])
        for address, found in self.client.run(pkgutil.resolve_name, _VERSION, on_error="return").items():
            if isinstance(found, str | ImportError):
                _check_version(f"The Dask worker at {address}", found if isinstance(found, str) else None)


def _check_python(who: str, release: str) -> None:
    python = ".".join(release.split(".")[:2])
    if python != PYTHON:
        raise other_python(who, python, PYTHON)


def _check_version(who: str, version: str | None) -> None:
    if version != __version__:
        raise other_version(who, version, __version__)
