"""Sampled orderings that are dear, so that only a few are fitted to all rows.

A long table's pilot is fitted to those orderings and to more. Many more have only the quadratic
approximation. A game may lack either of these two levels, but not both.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from shapdist.attribution import levels, orderings
from shapdist.attribution.steps import gains_at_ends
from shapdist.games.job import Read
from shapdist.games.sampling import Estimate, Sampler, Score
from shapdist.plan.game import (
    APPROXIMATIONS,
    BLOCK_PAIRS,
    PILOTS,
    SUBSETS,
    FitPlan,
    FitsByImputation,
    GamePlan,
    shard_name,
)

_FIRST_APPROXIMATE_PAIRS = 128
# The fits to all rows may take this much of the variance that is allowed. The two cheaper levels share what
# those leave, in these parts.
_OF_ALL_ROWS, _PORTIONS = 0.75, {PILOTS: 0.7, APPROXIMATIONS: 0.3}


class _Approximations(NamedTuple):
    """Arrays by ordering.

    Attributes
    ----------
    beside, piloted : the quadratic approximation in the pilot's orderings, or else in those of all rows;
        and that with what the pilot adds to it.
    many : the cheapest approximation, in its own orderings.
    """

    beside: np.ndarray
    piloted: np.ndarray
    many: np.ndarray


class MultilevelSampler(Sampler):
    """A `Sampler` that starts from the game's ``first_pairs``."""

    def _first_blocks(self, table: str) -> int:
        game_plan = self._game_plan
        few = game_plan.first_pairs
        pairs = {SUBSETS: few, PILOTS: 4 * few, APPROXIMATIONS: _FIRST_APPROXIMATE_PAIRS}[table]
        return pairs // game_plan.block_pairs(table)

    def _shard_blocks(self, table: str, count: int) -> int:
        # The replicates share the fits of the first blocks, one at a time.
        return 1 if table == SUBSETS and count <= 64 else super()._shard_blocks(table, count)

    def _excesses(self, estimate: Estimate, allowed: float) -> dict[str, float]:
        top, *cheaper = (covariance.diagonal() for covariance in estimate.covariances)
        allowed = max(allowed, 1e-300)
        spare = allowed - np.minimum(top, _OF_ALL_ROWS * allowed)
        return {SUBSETS: float(top.max()) / (_OF_ALL_ROWS * allowed)} | {
            table: float(np.max(variances / spare)) / (_PORTIONS[table] if len(cheaper) > 1 else 1)
            for table, variances in zip(self._tables[1:], cheaper, strict=True)
        }

    def _wanted(self) -> dict[tuple[str, str], int]:
        wanted, game_plan = super()._wanted(), self._game_plan
        for kind in game_plan.kinds:
            if (SUBSETS, kind) in wanted:
                # The error of a few pairs is mostly their doubt, which falls fast as more are drawn.
                blocks = self._blocks(SUBSETS, kind)
                wanted[SUBSETS, kind] = min(wanted[SUBSETS, kind], 2 * blocks)
            if (SUBSETS, kind) in wanted and PILOTS in self._tables:
                least = math.ceil(
                    wanted[SUBSETS, kind] * game_plan.block_pairs(SUBSETS) / game_plan.block_pairs(PILOTS)
                )
                wanted[PILOTS, kind] = max(wanted.get((PILOTS, kind), 0), least)
        return wanted

    def _ends(self, fit: FitPlan, column: str) -> np.ndarray:
        return self._read(SUBSETS, shard_name(fit, "ends"))[column].to_numpy()

    def _unexplained(self, kind: str, fit: FitPlan, table: str, column: str) -> np.ndarray:
        chains = self._column(table, kind, fit, column).reshape(-1, len(self._game_plan.players) + 1)
        return levels.unexplained(chains)

    def _shares(self, kind: str, fit: FitPlan, positions: np.ndarray) -> _Approximations:
        """A fit's approximations, as `levels.unexplained` shares."""
        shares = partial(self._unexplained, kind, fit)
        if APPROXIMATIONS not in self._tables:
            pilot = np.nan_to_num(shares(PILOTS, "pilot"))
            return _Approximations(np.zeros(pilot.shape), pilot, pilot)
        beside, many = (shares(table, "approximation") for table in self._tables[-2:])
        if PILOTS not in self._tables:
            curve = levels.Curve.of(beside, shares(SUBSETS, "deviance"), positions)
            return _Approximations(curve(beside), curve(beside), curve(many))
        own, pilot = shares(PILOTS, "pilot_approximation"), shares(PILOTS, "pilot")
        pilot = np.where(np.isfinite(pilot), pilot, own)
        curve = levels.Curve.of(own, pilot, positions)
        return _Approximations(curve(beside), curve(beside) + pilot - curve(own), curve(many))

    def _approximate_gains(self, imputed_fits: FitsByImputation, kind: str, score: Score) -> _Approximations:
        """The players' gains in each ordering, under each of the approximations."""
        near = self._positions(PILOTS if PILOTS in self._tables else SUBSETS, kind)
        shares = {fit.name: self._shares(kind, fit, near) for fits in imputed_fits for fit in fits}

        def get(level: int, fit: FitPlan, column: str) -> np.ndarray:
            empty, full = self._ends(fit, "deviance")[:2]
            # Some measures take a deviance's logarithm. The penalties for ranks stay with the real game.
            return np.maximum(full + (empty - full) * shares[fit.name][level], full / 2) * (
                column == "deviance"
            )

        return _Approximations(
            *(
                orderings.gains(score(imputed_fits, partial(get, level)), positions)
                for level, positions in enumerate([near, near, self._positions(self._tables[-1], kind)])
            )
        )

    def _missed_as_first(
        self, imputed_fits: FitsByImputation, kind: str, score: Score, many: np.ndarray
    ) -> np.ndarray:
        """Each player's exact gain where it comes first, less that among the ``many``; 0 if they lack it."""
        ends = score(imputed_fits, lambda fit, column: self._ends(fit, column) * (column == "deviance"))
        first, missed = self._positions(self._tables[-1], kind).argmin(axis=1), np.zeros(many.shape[1])
        missed[first] = gains_at_ends(ends)[0, first] - many[np.arange(len(many)), first]
        return missed

    def estimate(self, imputed_fits: FitsByImputation, kind: str, score: Score) -> Estimate:
        game_plan, positions = self._game_plan, self._positions(SUBSETS, kind)
        values = score(imputed_fits, partial(self._column, SUBSETS, kind))
        actual = orderings.gains(values.reshape(len(positions), -1), positions)
        beside, piloted, many = self._approximate_gains(imputed_fits, kind, score)
        like_many = beside if APPROXIMATIONS in self._tables else piloted
        spreads = levels.spread_factors(actual[: 2 * game_plan.first_pairs], like_many, many)
        as_first = self._missed_as_first(imputed_fits, kind, score, many)

        left, missed, many = map(
            orderings.pair_means, (actual - beside[: len(actual)], piloted - beside, many)
        )
        is_chosen = levels.chosen_players(missed, left, game_plan.tolerance * abs(many.mean(axis=0).sum()))
        foreseen = levels.foreseen_variances(missed, many.mean(axis=0), as_first) * ~is_chosen
        missed = levels.only_of(missed, is_chosen)
        left -= missed[: len(left)]
        # The approximation's blocks are many enough to show what their stratification gains.
        by_block = many.reshape(-1, BLOCK_PAIRS, many.shape[1]).mean(axis=1)
        cheaper = [missed if table == PILOTS else by_block for table in self._tables[1:]]
        return Estimate(
            np.sum([each.mean(axis=0) for each in (left, *cheaper)], axis=0),
            [levels.covariance_of_few(left, many, foreseen), *map(orderings.covariance_of_mean, cheaper)],
            spreads,
        )


def sampler_of(game_plan: GamePlan, read: Read) -> Sampler:
    return (MultilevelSampler if game_plan.first_pairs else Sampler)(game_plan, read)
