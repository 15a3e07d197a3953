"""Calling a function on many items on the workers of a dask.distributed client."""

import asyncio
import math
import uuid
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from distributed import Future

from shapdist.chunks import chunks
from shapdist.engine.dask_memory import hand_back_if_short
from shapdist.engine.dask_tasks import Branch, Failure, Supervisor, results, send
from shapdist.engine.serialised import Serialised
from shapdist.partitions.workers import FAN_IN, TreeSum
from shapdist.threads import one_blas_thread

Item = TypeVar("Item")
Value = TypeVar("Value")
# The command adds at most this many sums itself, and a task takes at most this many items.
_MOST_BRANCHES, _LONGEST_RUN = 16, 8
# One task adds this many sums, which are two levels of the tree.
ADDED_AT_ONCE = FAN_IN**2
# Longer tasks may leave cores idle for this part of a call.
_IDLE_SHARE = 0.05


def run_length(items: int, cores: int) -> int:
    """How many items a task sums: as many as still give each core two tasks, and all cores about as many.

    Their results then never travel, and the scheduler has fewer tasks to hand out.
    """
    length, cores = _LONGEST_RUN, max(cores, 1)
    while length > 1:
        turns = math.ceil(items / length / cores)
        if items >= 2 * cores * length and turns * length * cores <= (1 + _IDLE_SHARE) * items:
            break
        length //= FAN_IN
    return length


def branch_span(items: int, length: int) -> int:
    """How many items are summed on the cluster. A lost worker takes only the branches under way with it."""
    span = length
    while span * _MOST_BRANCHES < items:
        span *= FAN_IN
    return span


def call(
    items: Serialised[Sequence[Item]], function: Serialised[Callable[[Item], Value]]
) -> Serialised[Value] | Failure:
    """The task of a run of items."""
    try:
        tree = TreeSum()
        with one_blas_thread():
            for index, item in enumerate(items.value):
                tree.put(index, function.value(item))
                hand_back_if_short()
            return Serialised(tree.total())
    except Exception as error:
        return Failure(error)


def add_up(*sums: Serialised[Value] | Failure) -> Serialised[Value] | Failure:
    """The task that adds some neighbours in the tree of additions."""
    try:
        tree = TreeSum()
        with one_blas_thread():
            for index, each in enumerate(sums):
                if isinstance(each, Failure):
                    return each
                tree.put(index, each.value)
            hand_back_if_short()
            return Serialised(tree.total())
    except Exception as error:
        return Failure(error)


async def refusal(check: Serialised[Callable[[], object]]) -> Exception | None:
    """What the check raises on this worker. On the worker's own thread, it would hold up its heartbeats."""
    try:
        await asyncio.to_thread(lambda: check.value())
    except Exception as error:
        return error
    return None


@dataclass(frozen=True)
class DaskWorkers:
    """`Workers` on a Dask cluster. They raise KilledWorker where workers die again and again.

    Attributes
    ----------
    on_item : is called once for each item that is done.
    """

    client: Any
    supervisor: Supervisor = field(default_factory=Supervisor)
    on_item: Callable[[], None] = lambda: None

    @property
    def cores(self) -> int:
        return sum(self.supervisor.call(self.client.nthreads).values())

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        with closing(self._sums(function, items, 1, 1)) as sums:
            return list(sums)

    def total(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
        length, tree = run_length(len(items), self.cores), TreeSum()
        with closing(self._sums(function, items, length, branch_span(len(items), length))) as sums:
            for index, each in enumerate(sums):
                with one_blas_thread():
                    tree.put(index, each)
        with one_blas_thread():
            return tree.total()

    def refusals(self, check: Callable[[], object]) -> dict[str, Exception]:
        # A task waits for the first worker, where none has joined yet.
        self.map(bool, [None])
        request = partial(self.client.run, refusal, Serialised(check), on_error="ignore")
        return {
            address: error for address, error in (self.supervisor.briefly(request) or {}).items() if error
        }

    def _sums(
        self, function: Callable[[Item], Value], items: Sequence[Item], length: int, span: int
    ) -> Generator[Value]:
        """The sum of each ``span`` items, in their order. A task takes ``length`` of them."""
        if not items:
            return
        runs = [items[some] for some in chunks(len(items), length)]

        def on_run(number: int) -> None:
            for _ in runs[number]:
                self.on_item()

        tree = self.supervisor.call(lambda: _Tree(self.client, function, runs, span // length))
        early: dict[int, Serialised[Value]] = {}
        count, due = -(-len(items) // span), 0
        try:
            with closing(results(self.client, self.supervisor, tree.branch, count, on_run)) as ended:
                for number, outcome in ended:
                    early[number] = outcome
                    while due in early:
                        yield early.pop(due).value
                        due += 1
        finally:
            tree.function.release()


class _Tree:
    """Submits the tasks of one call, each of whose items is a run.

    Additions go before all items, so that workers hold few results.
    """

    def __init__(self, client: Any, function: Callable[[Any], Any], items: Sequence[Any], span: int) -> None:
        self.client, self.items, self.span = client, items, span
        self.function, self.name = send(function, client), f"call-{uuid.uuid4().hex}"
        # Dask queues the tasks of a group that has over two for each thread, and hands them out in order.
        # It would heap any others on the worker that holds the function, so the first are dealt out here.
        threads = client.nthreads()
        seats = sorted((thread, address) for address, count in threads.items() for thread in range(count))
        self.seats = 2 * [address for _, address in seats]
        self.branches = 0

    def branch(self, number: int) -> Branch:
        # A branch that is submitted again has new keys, since Dask remembers that the old ones failed.
        self.branches += 1
        steps: dict[int, Future] = {}
        return Branch(self._sum(number * self.span, self.span, steps), steps)

    def _sum(self, first: int, span: int, steps: dict[int, Future]) -> Future:
        inner = 1
        while inner * ADDED_AT_ONCE < span:
            inner *= ADDED_AT_ONCE
        starts = range(first, min(first + span, len(self.items)), inner)
        if inner > 1:
            terms = [self._sum(start, inner, steps) for start in starts]
        else:
            terms = self._calls(starts)
            steps.update(zip(starts, terms, strict=True))
        return self.client.submit(add_up, *terms, pure=False, priority=1) if len(terms) > 1 else terms[0]

    def _calls(self, indices: range) -> list[Future]:
        keys = [(self.name, self.branches, index) for index in indices]
        items = [Serialised(self.items[index]) for index in indices]
        seats = self.seats[indices.start : indices.stop]
        options = {"function": self.function, "priority": -indices.start}
        dealt = [
            self.client.submit(call, item, key=key, workers=[seat], allow_other_workers=True, **options)
            for item, key, seat in zip(items, keys, seats, strict=False)
        ]
        if len(dealt) == len(items):
            return dealt
        return dealt + self.client.map(call, items[len(dealt) :], key=keys[len(dealt) :], **options)
