"""Getting a job's missing shards done on a cluster whose workers come and go."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker

from shapdist.engine.faults import RunError
from shapdist.engine.parcel import send, submit
from shapdist.games.job import Job, Shard
from shapdist.pipeline.worker import Terms, objection, other_version, store_shards

_RESUME = "Finished shards are kept, and the same command goes on from them."


class Dispatcher:
    """Hands one job's shards to a cluster, whose workers it first checks."""

    def __init__(
        self, client: Client, job: Job, terms: Terms, wait: float, heed_signals: Callable[[], None]
    ) -> None:
        self.client, self.terms, self.wait, self.heed_signals = client, terms, wait, heed_signals
        self._check_cluster()
        self.parcel = send(job, client)

    def store(self, shards: Sequence[Shard], stored: Callable[[Sequence[Shard]], None]) -> None:
        """Have these shards evaluated and stored, and tell of each batch."""
        try:
            self._store(shards, stored)
        except (CancelledError, OSError):
            raise RunError(f"The connection to the Dask scheduler was lost. {_RESUME}") from None

    def _store(self, shards: Sequence[Shard], stored: Callable[[Sequence[Shard]], None]) -> None:
        pending = submit(store_shards, shards, self.client, self.parcel, self.terms)
        finished: SimpleQueue[Future] = SimpleQueue()
        for future in pending:
            future.add_done_callback(finished.put)
        # Dask gives a task up after a few of its workers have died, though pre-emption is not its fault.
        may_retry = False
        while pending:
            future = self._next(finished)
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

    def _next(self, finished: SimpleQueue[Future]) -> Future:
        last_able = time.monotonic()
        while True:
            self.heed_signals()
            try:
                return finished.get(timeout=0.5)
            except Empty:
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
