"""The rows of an analysis, as preparing sees them on either route."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from shapdist.config.game_spec import GameSpec
from shapdist.data.sample import Sample
from shapdist.errors import InputError
from shapdist.games.building import Game
from shapdist.games.fitting import attempt, fit_games
from shapdist.partitions.passes import Passes
from shapdist.partitions.workers import Workers
from shapdist.plan.game import FitKey

Value = TypeVar("Value")


class Scope(NamedTuple):
    """The rows of the game with that ``key``: all, or those ``inside`` or outside the coded segment."""

    key: FitKey
    segment: int | None = None
    inside: bool = True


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

    @property
    def workers(self) -> Workers:
        """Who takes the tasks that hold rows."""

    def games(self, spec: GameSpec, wanted: Sequence[Scope]) -> list[Game | InputError]:
        """The game of each scope, or the error that says why it has none. All are fitted at once."""

    def with_terms(self, change: Callable[[Sample], Sample]) -> "Analysed":
        """The same rows with other terms and players. ``change`` must treat each row on its own."""

    def together(self, calls: Sequence[Callable[[], Value]]) -> list[Value]:
        """The calls' results. On the partitioned route they share their passes."""


@dataclass(frozen=True)
class InMemory:
    """`Analysed` rows that are all in the ``samples``."""

    samples: list[Sample]
    workers: Workers
    passes = None
    identity = None

    def with_terms(self, change: Callable[[Sample], Sample]) -> "InMemory":
        def changed(sample: Sample) -> Sample:
            draws = tuple(change(replace(sample, terms=terms)).terms for terms in sample.other_draws)
            return replace(change(sample), other_draws=draws)

        return InMemory(list(map(changed, self.samples)), self.workers)

    def _samples_of(self, scope: Scope) -> list[Sample]:
        if scope.segment is None:
            return self.samples
        rows = np.flatnonzero((self.samples[0].segment == scope.segment) == scope.inside)
        return [sample.take(rows) for sample in self.samples]

    def games(self, spec: GameSpec, wanted: Sequence[Scope]) -> list[Game | InputError]:
        samples = [self._samples_of(scope) for scope in wanted]
        fitted = zip(wanted, samples, fit_games(samples, spec, self.workers), strict=True)
        return [
            models
            if isinstance(models, InputError)
            else attempt(partial(Game, own[0], spec, scope.key), models)
            for scope, own, models in fitted
        ]

    def together(self, calls: Sequence[Callable[[], Value]]) -> list[Value]:
        return [call() for call in calls]
