"""Who calls a function on many items: this process's threads, or a cluster."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, TypeVar

from shapdist.partitions.pieces import add
from shapdist.threads import for_each, one_blas_thread, usable_cores

Item = TypeVar("Item")
Value = TypeVar("Value")
# Results are added in pairs, and so are the pairs' sums, until one is left. Few then wait to be added.
FAN_IN = 2
# Rows are worth sending to so many times the cores that this process has.
_WORTH_SENDING = 2


class Workers(Protocol):
    """They call a pure function, which may be large and is sent once, on small items."""

    @property
    def cores(self) -> int:
        """How many calls they make at once."""

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        """The results, in the items' order."""

    def total(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
        """The results' sum by `add`, in the tree that `FAN_IN` describes, and so the same on any workers."""

    def refusals(self, check: Callable[[], object]) -> dict[str, Exception]:
        """What the check raises in any of the workers' own processes, by the worker's address."""


class TreeSum:
    """Adds results as they come, and holds few of them."""

    def __init__(self) -> None:
        self._lock, self._count = threading.Lock(), 0
        self._early: dict[int, Any] = {}
        # By height in the tree, the sum of the group that is not yet full.
        self._open: list[Any] = [None] * 32

    def put(self, index: int, value: Any) -> None:
        with self._lock:
            self._early[index] = value
            while self._count in self._early:
                self._open[0] = add(self._open[0], self._early.pop(self._count))
                self._count, height = self._count + 1, 0
                while self._count % FAN_IN ** (height + 1) == 0:
                    self._open[height : height + 2] = None, add(self._open[height + 1], self._open[height])
                    height += 1

    def total(self) -> Any:
        return reduce(lambda later, earlier: add(earlier, later), self._open)


@dataclass(frozen=True)
class Threads:
    """`Workers` in this process: so many threads, or with 0 one on each core.

    Attributes
    ----------
    on_item : is called once for each item that is done.
    """

    count: int = 0
    on_item: Callable[[], None] = lambda: None

    @property
    def cores(self) -> int:
        return self.count or usable_cores()

    def _call(
        self, function: Callable[[Item], Value], items: Sequence[Item], put: Callable[[int, Value], None]
    ) -> None:
        def work(index: int) -> None:
            with one_blas_thread():
                put(index, function(items[index]))
            self.on_item()

        for_each(work, range(len(items)), brief=False, threads=self.count)

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        results: dict[int, Value] = {}
        self._call(function, items, results.__setitem__)
        return [results[index] for index in range(len(items))]

    def total(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
        tree = TreeSum()
        self._call(function, items, tree.put)
        return tree.total()

    def refusals(self, check: Callable[[], object]) -> dict[str, Exception]:
        return {}


@dataclass(frozen=True)
class WhereFaster:
    """`Workers` for items that hold rows. These travel to the ``others`` only if that brings many more cores.

    Otherwise this process's threads take them, and nothing is copied.
    """

    others: Workers

    @property
    def cores(self) -> int:
        return max(self.others.cores, usable_cores())

    def _for(self, count: int) -> Workers:
        own = usable_cores()
        return self.others if count > own and self.others.cores >= _WORTH_SENDING * own else Threads()

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        return self._for(len(items)).map(function, items)

    def total(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
        return self._for(len(items)).total(function, items)

    def refusals(self, check: Callable[[], object]) -> dict[str, Exception]:
        return self.others.refusals(check)
