"""Recording the CPU time of a run's tasks and of its driver, and replaying it on a simulated cluster.

A run is a chain of stages. In each, the driver first computes alone, and then hands out tasks that depend on
nothing but the stages before. The next stage begins when the last of them has ended.

The simulation gives each task to the first free core, in the order in which the driver handed them out. The
scheduler takes a millisecond for each task, one task after another. Sums that are too brief to send, such as
one sweep of a full model's fit, stay on the driver's threads, so the figures are given for drivers with
several numbers of cores. These are among the cluster's. The simulation leaves out:

- starting the cluster, and importing the libraries on its workers;
- sending functions, rows and results over the network, whose sizes are recorded and printed;
- storage that is slower for many readers than for one, cores that are slower when all are busy, and threads
  that wait for Python's lock;
- what the driver does while it waits for a stage's tasks, which is mostly polling.
"""

import heapq
import json
import pickle
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import groupby, zip_longest
from pathlib import Path

import cloudpickle

from shapdist.chunks import chunks
from shapdist.engine.dask_workers import ADDED_AT_ONCE, branch_span, run_length
from shapdist.partitions.pieces import add
from shapdist.threads import for_each

# What it takes to hand one task to a worker, and to a thread.
DISPATCH_SECONDS, THREAD_SECONDS = 1e-3, 1e-4
DRIVER_CORES = 1, 4, 16


@dataclass
class Stage:
    """CPU seconds: of the ``driver`` before the ``tasks``, of each of those, and of ``adding`` two results.

    Attributes
    ----------
    on_threads : the tasks never leave the driver's threads.
    shared : for each task, the seconds of the calls that it hands to threads, and of their longest chain.
    in_turn : the tasks' seconds in one process, where they are less than when each has a worker to itself.
    sent, returned : the bytes of the function with its first item, and of that task's result.
    """

    name: str
    driver: float
    tasks: list[float] = field(default_factory=list)
    adding: float = 0.0
    on_threads: bool = False
    shared: list[tuple[float, float]] = field(default_factory=list)
    in_turn: float | None = None
    sent: int = 0
    returned: int = 0

    @property
    def work(self) -> float:
        """What the tasks take on one core."""
        tasks = sum(self.tasks) if self.in_turn is None else self.in_turn
        return tasks + self.adding * max(len(self.tasks) - 1, 0)

    def _seconds(self, driver_cores: int) -> list[float]:
        """A task has one core. But if there are so few that all stay on the driver, they share its cores."""
        if not self.shared or not (each := driver_cores // len(self.tasks)):
            return self.tasks
        pairs = zip(self.tasks, self.shared, strict=True)
        return [task - shared + max(shared / each, chain) for task, (shared, chain) in pairs]

    def span(self, cores: int, driver_cores: int) -> float:
        """The time from the first task's dispatch until the driver has all results, or their sum."""
        driver_cores = min(driver_cores, cores)
        dispatch = THREAD_SECONDS if self.on_threads else DISPATCH_SECONDS
        free, end = [0.0] * (driver_cores if self.on_threads else cores), 0.0
        tasks = self._seconds(driver_cores)
        length = run_length(len(tasks), cores) if self.adding else 1
        runs = [sum(tasks[some]) + (length - 1) * self.adding for some in chunks(len(tasks), length)]
        for index, seconds in enumerate(runs):
            done = max(heapq.heappop(free), (index + 1) * dispatch) + seconds
            heapq.heappush(free, done)
            end = max(end, done)
        left = len(runs) if self.adding else 0
        own = -(-len(tasks) // branch_span(len(tasks), length))
        while left > own:
            left = max(-(-left // ADDED_AT_ONCE), own)
            end += -(-left // len(free)) * (ADDED_AT_ONCE - 1) * self.adding + left * dispatch
        return end + own * self.adding


def pickled_bytes(value: object) -> int:
    buffers: list[pickle.PickleBuffer] = []
    pickled = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(pickled) + sum(buffer.raw().nbytes for buffer in buffers)


def _timed(function: Callable, is_summed: bool, numbered: tuple[int, object]) -> tuple[object, list[tuple]]:
    """A task's result, and a list that `add` joins with the others'."""
    index, item = numbered
    # The process must run one task at a time. Its time includes that of any threads that the task uses.
    clock = time.process_time
    start = clock()
    value = function(item)
    seconds = clock() - start
    if index:
        return value, [(index, seconds, 0.0, 0)]
    start = clock()
    if is_summed:
        add(value, value)
    adding = clock() - start
    return value, [(index, seconds, adding if is_summed else 0.0, pickled_bytes(value))]


def _name_of(function: object) -> str:
    while isinstance(function, partial):
        inner = [argument for argument in function.args if callable(argument)]
        function = inner[0] if inner else function.func
    return getattr(function, "__qualname__", type(function).__qualname__).split(".<")[0]


class Recording:
    """The stages of one run, from when this is made until `end` is called."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self._since, self._is_in_stage = time.process_time(), False
        # The stages that the task under way has handed to threads.
        self._handed: list[Stage] = []
        # By calling thread, the seconds of the items of each `timed_for_each` since the last stage.
        self._by_caller: dict[int, list[list[float]]] = {}
        self._own = threading.local()

    def call(self, method: Callable, function: Callable, items: Sequence, is_summed: bool) -> object:
        """The result of ``method``, which is the ``map`` or the ``total`` of some workers."""
        if self._is_in_stage or not len(items):
            # Tasks that a task hands out are part of it.
            return method(function, items)
        stage = Stage(_name_of(function), self._driver_seconds())
        stage.sent = pickled_bytes((function, items[0]))
        self._is_in_stage, self._handed = True, []
        try:
            found = method(partial(_timed, function, is_summed), list(enumerate(items)))
        finally:
            self._is_in_stage = False
        if not is_summed:
            found = [value for value, _ in found], [timing for _, (timing,) in found]
        result, timings = found
        stage.tasks = [timing[1] for timing in sorted(timings)]
        stage.adding, stage.returned = min(timings)[2:]
        # Where this process ran the tasks, they are the calls of one `for_each`.
        stage.shared = self._handed[0].shared if self._handed else []
        self.stages.append(stage)
        self._since = time.process_time()
        return result

    def for_each(self, work: Callable, items: Iterable, **_: object) -> None:
        """Stands in for `shapdist.threads.for_each`, and makes the calls one after another."""
        driver, is_nested = time.process_time() - self._since, self._is_in_stage
        outer, self._is_in_stage = self._handed, True
        stage = Stage(f"threads: {_name_of(work)}", driver, on_threads=True)
        try:
            for item in items:
                self._handed, start = [], time.process_time()
                work(item)
                stage.tasks.append(time.process_time() - start)
                groups = [each.tasks for each in self._handed if len(each.tasks) > 1]
                stage.shared.append((sum(map(sum, groups)), sum(map(max, groups))))
        finally:
            self._handed, self._is_in_stage = outer, is_nested
        if is_nested:
            self._handed.append(stage)
        elif len(stage.tasks) > 1:
            self.stages.append(stage)
            self._since = time.process_time()

    def timed_for_each(self, work: Callable, items: Iterable, **options: object) -> None:
        """`shapdist.threads.for_each` at its usual speed, for a driver whose threads call it side by side."""
        if self._is_in_stage or getattr(self._own, "is_item", False):
            return for_each(work, items, **options)
        seconds: list[float] = []
        self._by_caller.setdefault(threading.get_ident(), []).append(seconds)

        def timed(item: object) -> None:
            start, self._own.is_item = time.thread_time(), True
            try:
                work(item)
            finally:
                self._own.is_item = False
                seconds.append(time.thread_time() - start)

        return for_each(timed, items, **options)

    def _driver_seconds(self) -> float:
        """Its own since the last stage. What it gave to `timed_for_each` becomes stages first.

        One caller's calls follow each other, and the first calls of all callers make one stage.
        """
        seconds, by_caller, self._by_caller = time.process_time() - self._since, self._by_caller, {}
        for calls in zip_longest(*by_caller.values(), fillvalue=()):
            tasks = [each for call in calls for each in call]
            self.stages.append(Stage("threads", 0.0, tasks, on_threads=True))
            seconds -= sum(tasks)
        return seconds

    def skip(self) -> None:
        """Leave out the driver's time since the last stage."""
        self._since = time.process_time()

    def end(self) -> list[Stage]:
        last = Stage("(end)", self._driver_seconds())
        return [*self.stages, last]


@dataclass(frozen=True)
class RecordingWorkers:
    """`Workers` that hand their tasks on to others, and time them."""

    workers: object
    recording: Recording
    cores: int = 100

    def map(self, function: Callable, items: Sequence) -> list:
        return self.recording.call(self.workers.map, function, items, False)

    def total(self, function: Callable, items: Sequence) -> object:
        return self.recording.call(self.workers.total, function, items, True)

    def refusals(self, check: Callable) -> dict:
        return self.workers.refusals(check)


def save(stages: Sequence[Stage], path: Path) -> None:
    path.write_text(json.dumps([asdict(stage) for stage in stages]))


def load(path: Path) -> list[Stage]:
    return [Stage(**stage) for stage in json.loads(path.read_text())]


def simulated_seconds(stages: Sequence[Stage], cores: int, driver_cores: int) -> float:
    return sum(stage.driver + stage.span(cores, driver_cores) for stage in stages)


def report(stages: Sequence[Stage], cores: int = 100) -> None:
    """Print the stages, and the gain over one core. Those on threads that follow each other share a line."""
    heads = "stages", "driver s", "tasks", "their s", "longest s", "simulated s", "sent MB", "result MB"
    print(f"{'':<32}" + "".join(f"{head:>12}" for head in heads))
    for _, group in groupby(stages, lambda stage: stage.name if stage.on_threads else id(stage)):
        like = list(group)
        name = like[0].name
        tasks = [seconds for stage in like for seconds in stage.tasks]
        figures = (
            sum(stage.work for stage in like),
            max(tasks, default=0),
            sum(stage.span(cores, DRIVER_CORES[-1]) for stage in like),
            max(stage.sent for stage in like) / 1e6,
            max(stage.returned for stage in like) / 1e6,
        )
        print(
            f"{name[:32]:<32}{len(like):>12}{sum(stage.driver for stage in like):>12.2f}{len(tasks):>12}"
            + "".join(f"{figure:>12.2f}" for figure in figures)
        )
    driver = sum(stage.driver for stage in stages)
    alone = driver + sum(stage.work for stage in stages)
    print(f"one core, with no scheduler: {alone:.1f} s, of which {driver:.2f} s are in no task")
    for own in DRIVER_CORES if any(stage.on_threads for stage in stages) else (1,):
        seconds = simulated_seconds(stages, cores, own)
        print(
            f"{cores} cores, {own} of them the driver's: {seconds:.2f} s, {alone / seconds:.1f} times as fast"
        )
