"""The rows of an analysis on the partitioned route."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np

from shapdist.analysis.analysed import Scope
from shapdist.config.data_spec import DataSpec
from shapdist.config.game_spec import GameSpec
from shapdist.data.lake.opening import Lake
from shapdist.data.lake.samples import PartitionedSample, learn_sample
from shapdist.data.sample import Sample, Term
from shapdist.data.terms.limits import width_of
from shapdist.errors import InputError, NeedsAllRows
from shapdist.games.building import Game
from shapdist.games.fitting import attempt
from shapdist.games.partitioned import game_of
from shapdist.partitions.passes import Passes
from shapdist.partitions.workers import Threads, Workers

Value = TypeVar("Value")
# The rows that a game keeps in memory, and the most that all games keep together.
SAMPLE_ROWS = 100_000
_ALL_SAMPLE_ROWS = 1_000_000
# Each partition sends a Hessian, whose cells are all columns times those beside the largest factor.
MOST_CELLS = 2_000_000
# For a table of coefficients, it also sends all products of two columns.
MOST_TABLED_COLUMNS = 3000


def _of_segment(code: int, inside: bool, piece: Sample) -> Sample | None:
    rows = np.flatnonzero((piece.segment == code) == inside)
    return piece.take(rows) if len(rows) else None


def _check_width(terms: Sequence[Term], has_tables: bool) -> None:
    columns = sum(map(width_of, terms))
    beside = columns - max((len(term.levels) for term in terms if not term.values), default=0)
    if columns * beside > MOST_CELLS:
        raise NeedsAllRows(
            f"predictors: the model has {columns:,} columns, {beside:,} of them beside its largest "
            f"factor. For rows in partitions, the product of the two may be at most {MOST_CELLS:,}. "
            "Merge levels, or leave out a term."
        )
    if has_tables and columns > MOST_TABLED_COLUMNS:
        raise NeedsAllRows(
            f"predictors: the model has {columns:,} columns. For rows in partitions, inference, predictions, "
            f"scores and by take at most {MOST_TABLED_COLUMNS:,}. Merge levels, or leave those keys out."
        )


@dataclass(frozen=True)
class InPartitions:
    """`Analysed` rows that are read anew in each pass."""

    rows: PartitionedSample
    passes: Passes
    identity: str
    workers = Threads()

    @classmethod
    def of(cls, lake: Lake, spec: DataSpec, workers: Workers, has_tables: bool) -> Self:
        """``has_tables`` says that the coefficients and their errors are wanted too."""
        passes = Passes(lake.partitions, workers)
        # Groups and labels change no fit.
        identity = repr((lake.digest, replace(spec, source=None, groups={}, labels=None)))
        rows = learn_sample(lake, spec, passes)
        _check_width(rows.outline.terms, has_tables)
        return cls(rows, passes, identity)

    @property
    def samples(self) -> list[Sample]:
        return [self.rows.outline]

    def with_terms(self, change: Callable[[Sample], Sample]) -> Self:
        rows = replace(self.rows, pieces=self.rows.pieces.each(change), outline=change(self.rows.outline))
        return replace(self, rows=rows)

    def together(self, calls: Sequence[Callable[[], Value]]) -> list[Value]:
        return self.rows.pieces.together(calls)

    def games(self, spec: GameSpec, wanted: Sequence[Scope]) -> list[Game | InputError]:
        return self.together([partial(attempt, partial(self._game, spec), scope) for scope in wanted])

    def _game(self, spec: GameSpec, scope: Scope) -> Game:
        pieces, outline, (key, segment, inside) = self.rows.pieces, self.rows.outline, scope
        size = SAMPLE_ROWS
        if segment is not None:
            pieces = pieces.each(partial(_of_segment, segment, inside))
            size = min(size, _ALL_SAMPLE_ROWS // len(outline.segments))
        return game_of(pieces, outline, size, spec, key)
