"""Noticing that a cluster can no longer do a run's work."""

import threading
from typing import Any, TypedDict

from distributed import Client

from shapdist.engine.faults import RESUME, RunError
from shapdist.waiting import ends_within, in_background

# How long the scheduler, or all the workers, may give no sign of life.
SCHEDULER_SECONDS = WORKERS_SECONDS = 40
LOST = f"The connection to the Dask scheduler was lost. {RESUME}"


class _Worker(TypedDict):
    """What is read of the scheduler's description of a worker."""

    status: str
    last_seen: float
    memory_limit: int


def watch(client: Client, wait: float, may_fall_silent: bool, stop: threading.Event) -> None:
    """Poll the cluster until ``stop`` is set. Raises a RunError once it can do no more work.

    ``wait`` is how long it may be without a worker. Workers `may_fall_silent` where they run a user's code,
    which can keep them from their heartbeats.
    """
    pause = min(wait / 4, 2)
    idle = silent = 0.0
    heard: dict[str, float] = {}
    while not stop.wait(pause):
        workers = workers_of(client)
        if tend := getattr(client.cluster, "tend", None):
            tend(bool(workers))
        before = heard
        heard = {name: each["last_seen"] for name, each in workers.items() if each["status"] == "running"}
        idle = 0 if heard else idle + pause
        silent = silent + pause if heard and heard == before and not may_fall_silent else 0
        if silent > max(wait, WORKERS_SECONDS):
            raise RunError(
                f"The Dask workers have given no sign of life for {silent:.0f} s. Restart them. {RESUME}"
            )
        if idle > wait:
            if any(each["status"] == "paused" for each in workers.values()):
                raise RunError(f"All Dask workers have paused for lack of memory. Give each more. {RESUME}")
            raise RunError(
                f"The Dask cluster has had no workers for {wait:g} s. Start some, or allow more time with "
                f"`dask.wait`. Workers that keep dying may need more memory. {RESUME}"
            )


def workers_of(client: Any) -> dict[str, _Worker]:
    """What the scheduler knows of its workers, by their addresses."""
    answer = in_background(lambda: client.sync(client.scheduler.identity, n_workers=-1))
    if not ends_within(SCHEDULER_SECONDS, answer):
        raise RunError(
            f"The Dask scheduler has not answered for {SCHEDULER_SECONDS:g} s. Restart it. {RESUME}"
        )
    if answer.exception():
        raise RunError(LOST)
    return answer.result()["workers"]
