"""What the engine knows of a game: work cut into shards, each of which yields one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa


@dataclass(frozen=True)
class Shard:
    """A batch of work that is evaluated and stored together.

    Its bounds depend on the problem alone, never on the machine, so a run can resume anywhere.

    Attributes
    ----------
    table : the data set that it belongs to, such as "subsets": a folder of a stored run.
    name : unique within the table, and safe as a file's name.
    size : how many subsets (or evaluations) it holds, for the progress bar.
    seconds : a rough cost on one core, from the problem's size alone, for batching and quotes.
    spec : the few numbers that tell the job which work this is.
    """

    table: str
    name: str
    size: int
    seconds: float
    spec: Any = None


# A finished shard's table, by the shard's table and name.
Read = Callable[[str, str], pa.Table]


class Job(Protocol):
    """All the work of one analysis. It is pickled once for the workers, and may hold the data's rows."""

    def plan(self, read: Read, rounds_done: int) -> Sequence[Shard]:
        """The shards of the next round, given those of earlier rounds; none when the work is done."""

    def evaluate(self, shard: Shard) -> pa.Table:
        """Do one shard's work. It is deterministic, and safe to call from several threads at once."""
