"""How far a run has come, on the terminal and in Prefect's UI."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Self

from prefect.artifacts import create_progress_artifact, update_progress_artifact

from shapdist.engine.rounds import Observer
from shapdist.games.job import Shard
from shapdist.pipeline.bars import Bars
from shapdist.waiting import ends_within, in_background

ARTIFACT_EVERY_SECONDS = 5
_LAST_REPORT_SECONDS = 2


class Progress(Observer):
    """Shows a bar that moves by the shards' cost, with a count of the subsets beside it.

    Prefect is told in the background, so that a server that is away costs no fitting.
    """

    def __init__(self) -> None:
        self.bar = Bars()
        self.line = self.bar.add_task("Fitting", count="")

    def __enter__(self) -> Self:
        self.artifact: Future[Any] = in_background(
            lambda: create_progress_artifact(0, description="Shards stored")
        )
        self.report, self.reported = self.artifact, time.monotonic()
        self.bar.start()
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self.bar.stop()
        if kind is None and ends_within(_LAST_REPORT_SECONDS, self.report):
            self._report(100)
            ends_within(_LAST_REPORT_SECONDS, self.report)

    def _report(self, percentage: float) -> None:
        self.report = in_background(lambda: update_progress_artifact(self.artifact.result(), percentage))
        self.reported = time.monotonic()

    def begin(self, shards: Sequence[Shard], missing: Sequence[Shard]) -> None:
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
        if time.monotonic() - self.reported > ARTIFACT_EVERY_SECONDS and self.report.done():
            self._report(self.bar.tasks[0].percentage)

    def _count(self, shards: Sequence[Shard]) -> int:
        return sum(shard.size for shard in shards if shard.table == self.counted)


def _cost(shards: Sequence[Shard]) -> float:
    return sum(shard.seconds for shard in shards)
