"""Sending tasks to a dask.distributed cluster whose workers come and go, and fetching their results."""

import warnings
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from distributed import Future, KilledWorker

from shapdist.engine.serialised import Serialised

Value = TypeVar("Value")


class Supervisor:
    """What stands between a caller and its cluster. This one keeps no watch, and waits without limit."""

    def call(self, request: Callable[[], Value]) -> Value:
        """Make a request to the cluster, and return its answer."""
        return request()

    def briefly(self, request: Callable[[], Value]) -> Value | None:
        """Make a request to all workers. The answer is None where a frozen one holds it up."""
        return request()

    def check(self) -> None:
        """Raise if the caller should stop waiting for its tasks."""


@dataclass(frozen=True)
class Failure:
    """An error that a task returns. If it were raised, Dask would log it, and it may quote data."""

    error: Exception


@dataclass(frozen=True)
class Branch:
    """A task whose result is fetched, and those ``steps`` towards it that are watched, by their numbers."""

    result: Future
    steps: Mapping[int, Future] = field(default_factory=dict)

    @property
    def futures(self) -> list[Future]:
        return list(dict.fromkeys([*self.steps.values(), self.result]))


def results(
    client: Any,
    supervisor: Supervisor,
    submit: Callable[[int], Branch],
    count: int,
    on_step: Callable[[int], None] = lambda _: None,
) -> Generator[tuple[int, Any]]:
    """Submit so many branches, and yield each one's number and result as it ends. Closing cancels the rest.

    Raises the error of a task's `Failure`, and KilledWorker where workers die again and again with no task
    finished in between.
    """
    branches: dict[int, Branch] = {}
    pending: dict[Future, tuple[int, int | None]] = {}
    ended: SimpleQueue[Future] = SimpleQueue()

    def start(numbers: Iterable[int]) -> None:
        for number, branch in supervisor.call(lambda: {each: submit(each) for each in numbers}).items():
            branches[number] = branch
            pending[branch.result] = number, None
            pending.update({future: (number, step) for step, future in branch.steps.items()})
            for future in branch.futures:
                future.add_done_callback(ended.put)

    def drop(number: int) -> None:
        # This cancels what is left, without waiting for a scheduler that may be frozen. Dask would also redo
        # a finished task that is still held, if its worker died.
        for future in branches.pop(number).futures:
            pending.pop(future, None)
            future.release()

    def count_steps(steps: Iterable[int]) -> bool:
        new = set(steps) - stepped
        stepped.update(new)
        for step in new:
            on_step(step)
        return bool(new)

    # Dask gives a task up after a few of its workers have died, though pre-emption is not its fault.
    has_progress = False
    retried: set[int] = set()
    stepped: set[int] = set()
    try:
        start(range(count))
        while branches:
            wanted = []
            for future in filter(pending.__contains__, _next_ended(ended, supervisor)):
                number, step = pending[future]
                if future is branches[number].result or future.type is Failure:
                    wanted.append(future)
                elif future.status == "finished" and step is not None:
                    del pending[future]
                    future.release()
                    if count_steps([step]):
                        has_progress, retried = True, set()
            try:
                outcomes = supervisor.call(partial(client.gather, wanted)) if wanted else []
            except KilledWorker:
                # One death can end several tasks, so each may be tried again once.
                numbers = {pending[future][0] for future in wanted}
                if not has_progress or retried & numbers:
                    raise
                retried |= numbers
                for number in numbers:
                    drop(number)
                start(sorted(numbers))
                continue
            for outcome in outcomes:
                if isinstance(outcome, Failure):
                    raise outcome.error
            for future, outcome in zip(wanted, outcomes, strict=True):
                has_progress, retried, number = True, set(), pending[future][0]
                count_steps(branches[number].steps)
                drop(number)
                yield number, outcome
    finally:
        for number in list(branches):
            drop(number)


def _next_ended(ended: SimpleQueue[Future], supervisor: Supervisor) -> list[Future]:
    """Wait for a task to end. Returns all that have succeeded, to be fetched together, or else one."""
    futures: list[Future] = []
    while not futures:
        supervisor.check()
        with suppress(Empty):
            futures.append(ended.get(timeout=0.25))
    futures += [ended.get() for _ in range(ended.qsize())]
    taken = {future for future in futures if future.status == "finished"} or {futures[0]}
    for future in futures:
        if future not in taken:
            ended.put(future)
    return list(taken)


def send(value: object, client: Any) -> Future:
    """A future of the serialised value. No file holds it, so the workers need no shared disk for it."""
    if client.scheduler.address.startswith("inproc://"):
        return client.scatter(Serialised(value), hash=False)
    # Dask suggests scattering a large argument, but scattered data dies with its worker and a task does not.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(serialised_job, Serialised(value), pure=False)


def serialised_job(serialised: Serialised[Value]) -> Serialised[Value]:
    """The task whose result is what was sent, under a name that Dask's dashboard shows."""
    return serialised
