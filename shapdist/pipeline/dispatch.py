"""Getting a job's missing shards done on a cluster whose workers come and go."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker

from shapdist.config.running import Dask
from shapdist.engine.faults import RunError
from shapdist.engine.parcel import send, submit
from shapdist.games.job import Job, Shard
from shapdist.pipeline.cluster import connect
from shapdist.pipeline.worker import Terms, objection, other_version, store_shards

Stored = Callable[[Sequence[Shard]], None]
WAIT_SECONDS = 20
SLURM_WAIT_SECONDS = 3600
_RESUME = "Finished shards are kept, and the same command goes on from them."


class Dispatcher(ExitStack):
    """Hands one job's shards to a cluster, which it reaches or starts when it is first needed."""

    client: Client

    def __init__(self, cluster: Dask, job: Job, terms: Terms) -> None:
        super().__init__()
        self.cluster, self.job, self.terms = cluster, job, terms
        self.wait = cluster.wait or (SLURM_WAIT_SECONDS if cluster.slurm else WAIT_SECONDS)
        self._sent: Future | Exception | None = None

    def send_job(self) -> None:
        """Start the job on its way to the workers. An error is kept for `store`."""
        if self._sent is None:
            try:
                self.client = self.enter_context(connect(self.cluster))
                self._check_cluster()
                self._sent = send(self.job, self.client)
            except Exception as error:
                self._sent = error

    def store(self, shards: Sequence[Shard], stored: Stored, heed_signals: Callable[[], None]) -> None:
        """Have these shards evaluated and stored, and tell of each batch."""
        self.send_job()
        if isinstance(self._sent, Exception):
            raise self._sent
        try:
            self._store(shards, stored, heed_signals)
        except (CancelledError, OSError):
            raise RunError(f"The connection to the Dask scheduler was lost. {_RESUME}") from None

    def _store(self, shards: Sequence[Shard], stored: Stored, heed_signals: Callable[[], None]) -> None:
        pending = submit(store_shards, shards, self.client, self._sent, self.terms)
        finished: SimpleQueue[Future] = SimpleQueue()
        for future in pending:
            future.add_done_callback(finished.put)
        # Dask gives a task up after a few of its workers have died, though pre-emption is not its fault.
        may_retry = False
        while pending:
            future = self._next(finished, heed_signals)
            try:
                error = future.result()
            except KilledWorker:
                if not may_retry:
                    raise RunError(
                        "Dask workers die again and again on this job, most likely for lack of memory. "
                        f"Give each worker more. {_RESUME}"
                    ) from None
                may_retry = False
                future.retry()
                future.add_done_callback(finished.put)
                continue
            if error is not None:
                # A worker cannot tell a folder that it does not see from one that another run has taken.
                self.terms.lease.check()
                raise error
            may_retry = True
            stored(pending.pop(future).shards)
            # Else Dask would redo the task if its worker died, to have its None again.
            future.release()

    def _next(self, finished: SimpleQueue[Future], heed_signals: Callable[[], None]) -> Future:
        last_able = time.monotonic()
        while True:
            heed_signals()
            try:
                return finished.get(timeout=0.5)
            except Empty:
                if time.monotonic() - last_able < min(self.wait / 4, 3):
                    continue
            states = [worker["status"] for worker in self._workers().values()]
            if "running" in states:
                last_able = time.monotonic()
            elif time.monotonic() - last_able > self.wait:
                if "paused" in states:
                    raise RunError(
                        f"All Dask workers have paused for lack of memory. Give each more. {_RESUME}"
                    )
                raise RunError(
                    f"The Dask cluster has had no workers for {self.wait:g} s. Start some, or allow more "
                    f"time with `dask.wait`. {_RESUME}"
                )

    def _workers(self) -> dict[str, Any]:
        if self.client.scheduler is None:
            raise ConnectionError
        return self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]

    def _check_cluster(self) -> None:
        # A local function travels as code, so it also runs where shapdist is not installed.
        def installed() -> str | None:
            try:
                return __import__("shapdist").__version__
            except ImportError:
                return None

        versions = {"The Dask scheduler": self.client.run_on_scheduler(installed)} | {
            f"The Dask worker at {address}": version
            for address, version in self.client.run(installed, on_error="ignore").items()
        }
        for who, version in versions.items():
            if version != self.terms.version:
                raise other_version(who, version, self.terms.version)
        # A worker that dies just now is no reason to stop.
        for error in self.client.run(objection, self.terms, on_error="ignore").values():
            if error is not None:
                raise error
