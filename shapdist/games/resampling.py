"""The shards of bootstrap replicates: how far each subset's deviance is from its estimate in each."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shapdist.attribution import orderings
from shapdist.attribution.steps import ends_members, last_members
from shapdist.cached import cached_property
from shapdist.games.sampling import Draw
from shapdist.inference.buckets import Buckets, ResamplingUnits
from shapdist.inference.influence import HeldOutRows, InSample
from shapdist.inference.level_correction import table_of
from shapdist.model.fitter import Fitter, Scorer
from shapdist.model.interface import SubsetFits
from shapdist.model.shared_fits import shared_fits
from shapdist.model.subsets import Listed, Orderings, Subtree
from shapdist.plan.game import GROUPED, REFITS, REPLICATES, SUBSETS, GamePlan

# Up to here every subset has replicates. Beyond, those of some orderings do: a deviation needs two digits.
MOST_PLAYERS_IN_FULL = 13
_LEAST_PAIRS, _PAIRS_OF_LONG_TABLE = 32, 8
# Subsets times replicates, each of eight bytes.
_MOST_STORED_IN_FULL = 2**25
_ORDERING_STREAM = 4
# Fitters take about as long for one subset as for eight, so no shard has fewer subsets or orderings.
LEAST_FREE_PLAYERS, ORDERINGS_A_SHARD = 3, 8
# A fit this close moves a deviation by far less than the replicates' own noise.
_TOLERANCE = 1e-7
CONSTANTS, DESIGN_EFFECTS, LAST, LEVELS = "constants", "effects", "last", "levels"
# The column of the replicates' deviations, under the name that stored runs have.
DEVIATIONS = "departure"


def has_room_in_full(method: str, players: int, replicates: int) -> bool:
    """Whether every subset gets replicates, of which there are so many over all its fits."""
    on_orderings = 2 * _LEAST_PAIRS * (players + 1)
    small = players <= MOST_PLAYERS_IN_FULL and 2**players * replicates <= _MOST_STORED_IN_FULL
    return method == "exact" and (small or 2**players <= on_orderings)


def _free_pairs(method: str, players: int, is_long: bool = False) -> int:
    least = _PAIRS_OF_LONG_TABLE if is_long else _LEAST_PAIRS
    pairs = players * -(-least // players) if method == "exact" else _LEAST_PAIRS
    return -(-pairs // 4) * 4


def subsets_on_orderings(method: str, players: int, has_groups: bool) -> int:
    """How many subsets have replicates where not all have."""
    return 2 * (_free_pairs(method, players) + _LEAST_PAIRS * has_groups) * (players + 1)


def replicate_orderings(game_plan: GamePlan) -> dict[str, np.ndarray]:
    """By kind, the orderings whose subsets have replicates; none where all subsets have."""
    players = len(game_plan.players)
    if game_plan.replicates_in_full:
        return {}
    if game_plan.first_pairs:
        blocks = game_plan.first_pairs // game_plan.block_pairs(SUBSETS)
        return {kind: Draw(SUBSETS, kind, 0, blocks).positions(game_plan) for kind in game_plan.kinds}
    rng = np.random.default_rng([game_plan.seed, _ORDERING_STREAM])
    pairs = _free_pairs(game_plan.method, players, game_plan.is_long)
    return {
        kind: orderings.random_orderings(rng, _LEAST_PAIRS, game_plan.partition(kind))
        if kind == GROUPED
        else orderings.balanced_orderings(rng, pairs, players)
        for kind in game_plan.kinds
    }


def _lists(values: np.ndarray) -> pa.Array:
    single = values.astype(np.float32)
    return pa.FixedSizeListArray.from_arrays(pa.array(single.reshape(-1)), values.shape[-1])


class Resampler:
    """The replicates of one fit. They are stored over its null deviance, to stay within single precision.

    ``constants`` holds, by bucket, the sums that the measures need beside the deviances.
    """

    def __init__(
        self,
        scorer: Scorer,
        influence: InSample | HeldOutRows,
        buckets: Buckets,
        units: ResamplingUnits,
        game_plan: GamePlan,
        constants: dict[str, np.ndarray],
        refit: bool,
        exact_shards: int,
    ) -> None:
        """``exact_shards`` is how many shards all subsets would fill without their replicates."""
        self._scorer, self._influence, self._constants = scorer, influence, constants
        self._buckets, self._units, self.unit = buckets, units, abs(scorer.null_score)
        self.step = buckets.step
        self.has_levels = isinstance(influence, InSample) and bool(influence.shrunk_terms)
        players, rows = len(game_plan.players), influence.unit_count
        cost = scorer.cost
        kinds = replicate_orderings(game_plan)
        self._positions = np.concatenate(list(kinds.values())) if kinds else None
        self._last = last_members(players, list(game_plan.groups.values())) if kinds else None
        self._seconds = cost.seconds + rows * cost.row_seconds + 2e-11 * buckets.replicates * buckets.count
        algebra = (players + 1) * cost.factoring_seconds
        self._effects_seconds = 1e-3 + 100 * rows * cost.row_seconds + algebra
        if self._positions is None:
            total = self._seconds * 2**players
            # A shard has at most 512 subsets and about 12 seconds, and all but tiny jobs have four shards.
            fixed = max(players - 9, int(np.log2(max(total / 12, 1))), 2 if total > 0.02 else 0)
            fixed = max(fixed, players - cost.most_free)
            self.count = 1 << min(fixed, max(players - LEAST_FREE_PLAYERS, 0))
            self._shares_fits = game_plan.is_long and self.count <= exact_shards
            self.count = exact_shards if self._shares_fits else self.count
            self._size = 2**players // self.count
        else:
            size = 2 * game_plan.block_pairs(SUBSETS)
            self.count, self._size = len(self._positions) // size, size * (players + 1)
            self._shares_fits = bool(game_plan.first_pairs)
        refit_seconds = self.count * self._size * cost.seconds + 0.002 + rows * cost.refit_row_seconds
        self._refit_size = max(1, min(int(5 / refit_seconds), -(-buckets.replicates // 32)))
        self._refit_seconds = refit_seconds * self._refit_size
        self.refit_count = -(-buckets.replicates // self._refit_size) if refit else 0

    def sharing(self, fitter: Fitter) -> Fitter:
        """That fitter, or on a long table one whose fits serve the replicates of the same subsets too."""
        if not (self._shares_fits and fitter is self._scorer):
            return fitter
        ends = [] if self._last is None else [Listed(ends_members(len(fitter.order)))]
        self._scorer = shared_fits(self._scorer, [*map(self._subsets, range(self.count)), *ends])
        if self._scorer is not fitter:
            self._seconds -= self._scorer.cost.seconds
        return self._scorer

    def shards(self) -> Iterator[tuple[str, int | str, int, float]]:
        """Each shard's table, part, size and rough seconds."""
        yield REPLICATES, CONSTANTS, 0, self._seconds * 2**LEAST_FREE_PLAYERS
        if isinstance(self._influence, InSample):
            yield REPLICATES, DESIGN_EFFECTS, 0, self._effects_seconds
        if self.has_levels:
            yield REPLICATES, LEVELS, 0, self._effects_seconds
        if self._last is not None:
            yield (
                REPLICATES,
                LAST,
                0,
                len(self._last) * (self._seconds + self._scorer.cost.seconds * (not self._shares_fits)),
            )
        yield from (
            (REPLICATES, index, self._size, self._size * self._seconds) for index in range(self.count)
        )
        size = self._refit_size * self.count * self._size
        yield from ((REFITS, index, size, self._refit_seconds) for index in range(self.refit_count))

    def evaluate(self, table: str, part: int | str) -> pa.Table:
        if part == DESIGN_EFFECTS:
            assert isinstance(self._influence, InSample)
            return pa.table(self._influence.design_effects())
        if part == LEVELS:
            assert isinstance(self._influence, InSample)
            return table_of(self._influence.level_figures())
        if part == LAST:
            assert self._last is not None
            return self._table_of(Listed(self._last))
        if isinstance(part, str):
            null = self._replicates(self._influence.null)
            count = self._buckets.replicates
            columns = {name: np.resize(values[0], count) for name, values in null.items()}
            return pa.table(
                columns | {name: self._buckets.resampled(sums) for name, sums in self._constants.items()}
            )
        if table == REFITS:
            return self._refits(part)
        return self._table_of(self._subsets(part))

    def _table_of(self, subsets: Subtree | Orderings | Listed) -> pa.Table:
        fits, deviances = self._scorer.score(subsets, _TOLERANCE)
        columns = {"deviance": deviances} | self._replicates(fits)
        if isinstance(subsets, Subtree):
            columns["mask"] = subsets.masks
        return pa.table(
            {name: _lists(values) if values.ndim > 1 else values for name, values in columns.items()}
        )

    def _subsets(self, shard: int) -> Subtree | Orderings:
        if self._positions is None:
            return Subtree(self._scorer.order, self._size.bit_length() - 1, shard)
        return Orderings(np.split(self._positions, self.count)[shard])

    def _replicates(self, fits: SubsetFits) -> dict[str, np.ndarray]:
        halves, dispersions = self._influence.of(fits)
        return {
            "rank": fits.rank,
            DEVIATIONS: self._buckets.resampled(halves) * (2 / self.unit),
        } | dispersions

    @cached_property
    def _all_subsets(self) -> list[Subtree | Orderings]:
        return [self._subsets(shard) for shard in range(self.count)]

    def _refitted(self, weights: np.ndarray) -> np.ndarray:
        """The null deviance, then that of every subset with replicates, in the order of their shards."""
        refitted = self._influence.fitted.reweighted(weights)
        if refitted is None:
            return np.full(1 + self.count * self._size, np.nan)
        deviances = [refitted.score(subsets)[1] for subsets in self._all_subsets]
        return np.concatenate([[refitted.null_score], *deviances])

    def _refits(self, index: int) -> pa.Table:
        model, units = self._influence.fitted.model, self._units
        rows = np.arange(len(model.weights)) if units.rows is None else units.rows
        deviances = []
        for extra in self._buckets.extra_draws[index * self._refit_size : (index + 1) * self._refit_size]:
            changes = extra[units.buckets] * (1.0 if units.shares is None else units.shares)
            factors = 1 + np.bincount(rows, changes, len(model.weights))
            weights = model.weights * np.where(factors > 1e-9, factors, 0.0)
            deviances.append(self._refitted(weights))
        return pa.table({"deviance": np.concatenate(deviances)})
