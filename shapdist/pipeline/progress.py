"""How far a run has come, on the terminal and in Prefect's UI."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from httpx import HTTPError
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

from shapdist.games.job import Shard

ARTIFACT_EVERY_SECONDS = 5


class Progress:
    """The bar moves by the shards' cost, as subsets differ in that; the count beside it is of subsets."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self.bar = Bar(
            TextColumn("Fitting"),
            BarColumn(),
            TextColumn("{task.fields[count]}"),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=console,
            transient=True,
            disable=not console.is_terminal,
            speed_estimate_period=600,
        )
        self.line = self.bar.add_task("", count="")

    def __enter__(self) -> Self:
        self.artifact: Any = create_progress_artifact(0, description="Shards stored")
        self.reported = time.monotonic()
        self.bar.start()
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self.bar.stop()
        if kind is None:
            update_progress_artifact(self.artifact, 100)

    def begin(self, shards: Sequence[Shard], missing: Sequence[Shard]) -> None:
        """Start on a round, of which only the `missing` shards are still to do."""
        self.counted = shards[0].table if all(shard.table != "subsets" for shard in shards) else "subsets"
        self.total = self._count(shards)
        self.done = self.total - self._count(missing)
        self.bar.reset(self.line, total=_cost(shards))
        self.bar.tasks[0].completed = _cost(shards) - _cost(missing)
        self.advance([])

    def advance(self, shards: Sequence[Shard]) -> None:
        self.done += self._count(shards)
        unit = "subsets" if self.counted == "subsets" else "evaluations"
        self.bar.update(self.line, advance=_cost(shards), count=f"{self.done:,} of {self.total:,} {unit}")
        if time.monotonic() - self.reported > ARTIFACT_EVERY_SECONDS:
            # A Prefect server that is away for a moment must not cost hours of fitting.
            with suppress(HTTPError):
                update_progress_artifact(self.artifact, self.bar.tasks[0].percentage)
            self.reported = time.monotonic()

    def _count(self, shards: Sequence[Shard]) -> int:
        return sum(shard.size for shard in shards if shard.table == self.counted)


def _cost(shards: Sequence[Shard]) -> float:
    return sum(shard.seconds for shard in shards)
