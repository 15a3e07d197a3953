"""Bars of progress on the terminal."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn


class Bars(Progress):
    """They vanish when they stop, and show only on a terminal. The pass under way has a bar of its own."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        super().__init__(
            TextColumn("{task.description}"),
            BarColumn(),
            TextColumn("{task.fields[count]}"),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=console,
            transient=True,
            disable=not console.is_terminal,
            speed_estimate_period=600,
        )
        self._line: TaskID | None = None
        self._passes = self._partitions = self._read = 0

    def begin_pass(self, partitions: int) -> None:
        if self._line is None:
            self._line = self.add_task("", count="")
            self.start()
        self._passes, self._partitions, self._read = self._passes + 1, partitions, 0
        self.reset(self._line, total=partitions, description=f"Pass {self._passes}", count=self._count())

    def advance_pass(self) -> None:
        """One more partition is done. Several threads may call this at once."""
        assert self._line is not None
        with self._lock:
            self._read += 1
            self.update(self._line, completed=self._read, count=self._count())

    def close(self) -> None:
        self.stop()

    def _count(self) -> str:
        return f"{self._read:,} of {self._partitions:,} partitions"
