"""The game of rows in partitions. It differs from one in memory only in where its sums come from."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shapdist.cached import cached_property
from shapdist.config.game_spec import GameSpec
from shapdist.data.sample import Sample
from shapdist.errors import InputError
from shapdist.families.catalog import family_of
from shapdist.games.building import Game
from shapdist.games.constants import UnitsOf
from shapdist.games.fitting import GameModels, fit_games
from shapdist.games.shuffled import copies_in_partitions
from shapdist.inference.buckets import Buckets
from shapdist.inference.hashed_units import HashedUnits
from shapdist.inference.shuffling import Copier
from shapdist.model.fitted import FittedModel
from shapdist.model.heldout import Fold, HeldOut
from shapdist.model.partitioned import fitted
from shapdist.model.partitioned.drawing import Drawn, draw
from shapdist.model.partitioned.folds import PartitionedHeldOut, hold_out
from shapdist.model.parts import NothingToExplain, Part
from shapdist.partitions.pieces import Pieces
from shapdist.partitions.workers import Threads
from shapdist.plan.game import FitKey


def _with_fold(fold_of: Callable[[Part], Fold], part: Part) -> tuple[Part, Fold]:
    return part, fold_of(part)


class PartitionedGame(Game):
    """A `Game` of all rows of some ``pieces``. Its own ``sample`` is the one that was drawn from them."""

    def __init__(self, pieces: Pieces[Sample], drawn: Drawn, spec: GameSpec, key: FitKey) -> None:
        self._drawn = drawn
        parts = fitted.partitioned_parts(pieces, drawn, spec.model)
        fulls = pieces.together([partial(fitted.full_model, part, spec.model) for part in parts])
        folds: list[list[HeldOut]] = [
            [*hold_out(full, spec.model, spec.folds)] if spec.folds else [] for full in fulls
        ]
        super().__init__(drawn.sample, spec, key, GameModels([[*fulls]], [folds]))

    def _grid_of(self, full: FittedModel) -> None:
        """Millions of rows are taken as a sample. As cells of a grid, they would have narrower intervals."""

    @cached_property
    def _units(self) -> HashedUnits:
        coefficients = max(len(full.backend.coefficients) for full in self.full_models[0])
        return HashedUnits.of(self._drawn.census, coefficients, self._spec.seed)

    def _buckets(self, replicates: int) -> Buckets:
        return self._units.buckets(self.full_models[0][0].part, replicates)

    def _rate_sums(self) -> np.ndarray:
        return self._drawn.census.rate_sums

    def _units_of(self, buckets: Buckets) -> UnitsOf:
        return self._units

    def _copier(self, full: FittedModel) -> Copier | None:
        """A row that stands for several observations would have to be written out, and is not shuffled."""
        assert isinstance(full, fitted.PartitionedModel)
        return partial(copies_in_partitions, full) if self.sample.weights.frequency is None else None

    def tested(self, full: FittedModel, fold: HeldOut) -> Pieces[tuple[Part, Fold]]:
        assert isinstance(full, fitted.PartitionedModel)
        assert isinstance(fold, PartitionedHeldOut)
        return full.source.pieces.each(partial(_with_fold, fold.fold_of))


def game_of(pieces: Pieces[Sample], outline: Sample, size: int, spec: GameSpec, key: FitKey) -> Game:
    """The game of the pieces' rows, of which about ``size`` are kept in memory. That may be all of them."""
    drawn = draw(pieces, outline, size, bool(family_of(spec.model.family).part_names), spec.seed)
    if drawn is None:
        raise NothingToExplain("It has no rows.")
    if drawn.sample.rows == drawn.census.rows:
        (models,) = fit_games([[drawn.sample]], spec, Threads())
        if isinstance(models, InputError):
            raise models
        return Game(drawn.sample, spec, key, models)
    return PartitionedGame(pieces, drawn, spec, key)
