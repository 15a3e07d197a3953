"""The rows of an analysis, as preparing sees them on either route."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from shapdist.config.game_spec import GameSpec
from shapdist.data.sample import Sample
from shapdist.games.building import Game
from shapdist.partitions.passes import Passes
from shapdist.plan.game import FitKey

Value = TypeVar("Value")


class Analysed(Protocol):
    """The checked rows, of which games are made."""

    @property
    def samples(self) -> list[Sample]:
        """One for each imputation. On the partitioned route there is one, which has only some rows."""

    @property
    def passes(self) -> Passes | None:
        """Those over the partitions, or None in memory."""

    @property
    def identity(self) -> str | None:
        """What tells these rows from any others, where the ``samples`` do not."""

    def game(self, spec: GameSpec, key: FitKey, segment: int | None = None, inside: bool = True) -> Game:
        """The game of all rows, or of those ``inside`` or outside the segment with that code."""

    def together(self, calls: Sequence[Callable[[], Value]]) -> list[Value]:
        """The calls' results. On the partitioned route they share their passes."""


@dataclass(frozen=True)
class InMemory:
    """`Analysed` rows that are all in the ``samples``."""

    samples: list[Sample]
    passes = None
    identity = None

    def game(self, spec: GameSpec, key: FitKey, segment: int | None = None, inside: bool = True) -> Game:
        if segment is None:
            return Game(self.samples, spec, key)
        rows = np.flatnonzero((self.samples[0].segment == segment) == inside)
        return Game([sample.take(rows) for sample in self.samples], spec, key)

    def together(self, calls: Sequence[Callable[[], Value]]) -> list[Value]:
        return [call() for call in calls]
