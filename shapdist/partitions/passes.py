"""Passes over partitions. Each reads every partition once, for all the sums that are wanted by then."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from shapdist.partitions.workers import Workers
from shapdist.threads import one_blas_thread
from shapdist.waiting import in_background

Piece = TypeVar("Piece")
Value = TypeVar("Value")
# The functions that lead from a partition to a sum, each applied to the result of the one before.
Chain = tuple[Callable[[Any], Any], ...]
_AT_ONCE = 16
# A pass waits no longer for more calls to join it: one may be blocked by a lock that a waiting call holds.
_PATIENCE_SECONDS = 30


def apply_chains(chains: Sequence[Chain], partition: Any) -> tuple[Any, ...]:
    """Each chain's result for one partition. Chains that begin with the same functions share those steps."""
    results = dict(_descend(partition, dict(enumerate(chains))))
    return tuple(results.get(index) for index in range(len(chains)))


def _descend(piece: Any, chains: dict[int, Chain]) -> Iterator[tuple[int, Any]]:
    # A closure that called itself would be a reference cycle, which keeps every partition's results in
    # memory until Python's collector next runs.
    branches: dict[int, dict[int, Chain]] = {}
    for index, chain in chains.items():
        if chain:
            branches.setdefault(id(chain[0]), {})[index] = chain[1:]
        else:
            yield index, piece
    for branch in branches.values():
        if (following := chains[next(iter(branch))][0](piece)) is not None:
            yield from _descend(following, branch)


class Passes:
    """The passes over some partitions. Calls that run `together` wait for each other, and then share a pass.

    Attributes
    ----------
    partitions : small descriptions, from which a chain's first function reads the rows.
    workers : who reads them. They may be replaced between passes.
    """

    def __init__(self, partitions: Sequence[Any], workers: Workers) -> None:
        self.partitions, self.workers = partitions, workers
        self._changed, self._own = threading.Condition(), threading.local()
        # Each call's place among all calls, and what it waits for.
        self._wanted: list[tuple[tuple[int, ...], Chain, Future[Any]]] = []
        # How many of the calls are computing, and not waiting for a pass or for calls of their own.
        self._busy = 0
        self._is_cancelled = False

    def total(self, chain: Chain) -> Any:
        if not hasattr(self._own, "place"):
            return self._pass([chain])[0]
        answer: Future[Any] = Future()
        with self._changed:
            if self._is_cancelled:
                raise CancelledError
            self._wanted.append((self._own.place, chain, answer))
            self._count(-1)
        return answer.result()

    def _pass(self, chains: Sequence[Chain]) -> tuple[Any, ...]:
        return self.workers.total(partial(apply_chains, chains), self.partitions)

    def _count(self, change: int) -> None:
        self._busy += change
        self._changed.notify_all()

    def together(self, calls: Sequence[Callable[[], Value]], at_once: int) -> list[Value]:
        """The calls' results. Where some fail, the error is that of the first of them.

        They never run on the thread that leads the passes, which is the one that Ctrl-C strikes.
        """
        if not hasattr(self._own, "place"):
            return self._lead(partial(self.together, calls, at_once))
        if len(calls) < 2:
            return [call() for call in calls]
        waiting, threads = deque(enumerate(calls)), min(at_once, len(calls))
        answers: list[Future[Value]] = [Future() for _ in calls]
        ended: list[None] = []
        place = self._own.place

        def serve() -> None:
            while True:
                with self._changed:
                    if not waiting:
                        ended.append(None)
                        # The last thread to end hands its place back to the caller.
                        return self._count(0 if len(ended) == threads else -1)
                    index, call = waiting.popleft()
                self._own.place = (*place, index)
                try:
                    with one_blas_thread():
                        answers[index].set_result(call())
                except BaseException as error:
                    answers[index].set_exception(error)
                    with self._changed:
                        waiting.clear()

        with self._changed:
            self._count(threads - 1)
        for thread in [in_background(serve) for _ in range(threads)]:
            thread.result()
        return [answer.result() for answer in answers]

    def _next_wanted(self) -> list[tuple[tuple[int, ...], Chain, Future[Any]]]:
        """Wait for what is wanted of the next pass, which is nothing once all calls have ended."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with self._changed:
            while self._busy and not (self._wanted and time.monotonic() > deadline):
                # Ctrl-C does not end a wait without a limit.
                self._changed.wait(0.1)
            return list(self._wanted)

    def _lead(self, call: Callable[[], Value]) -> Value:
        """Make the call on another thread, and on this one the passes that it waits for."""

        def work() -> Value:
            self._own.place = ()
            try:
                return call()
            finally:
                with self._changed:
                    self._count(-1)

        self._busy, self._is_cancelled = 1, False
        outcome = in_background(work)
        try:
            while True:
                wanted = self._next_wanted()
                if not wanted:
                    return outcome.result()
                # In a fixed order, so that a pass is known again when a run resumes.
                wanted.sort(key=lambda each: each[0])
                totals = self._pass([chain for _, chain, _ in wanted])
                with self._changed:
                    del self._wanted[: len(wanted)]
                    self._count(len(wanted))
                for (*_, answer), total in zip(wanted, totals, strict=True):
                    answer.set_result(total)
        finally:
            with self._changed:
                wanted, self._wanted, self._is_cancelled = self._wanted, [], True
            for *_, answer in wanted:
                answer.cancel()


@dataclass(frozen=True)
class Partitioned(Generic[Piece]):
    """`Pieces` that are made anew from the partitions in each pass, by the functions of a ``chain``."""

    passes: Passes
    chain: Chain = ()

    def total(self, function: Callable[[Piece], Value]) -> Value:
        return self.passes.total((*self.chain, function))

    def each(self, function: Callable[[Piece], Any]) -> "Partitioned[Any]":
        return Partitioned(self.passes, (*self.chain, function))

    def together(self, calls: Sequence[Callable[[], Value]], at_once: int = _AT_ONCE) -> list[Value]:
        return self.passes.together(calls, at_once)
