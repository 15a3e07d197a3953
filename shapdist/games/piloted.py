"""Sampled orderings of a long table, where a pilot leaves only a few to be fitted to all rows.

The pilot is fitted to those orderings and to many more. Still more have only the quadratic approximation.
"""

import math
from collections.abc import Callable

import numpy as np

from shapdist.attribution import levels, orderings
from shapdist.games.job import Read
from shapdist.games.sampling import Estimate, Sampler, Score
from shapdist.plan.game import APPROXIMATIONS, PILOTS, SUBSETS, FitPlan, GamePlan, shard_name

_FIRST_PAIRS = {PILOTS: 16, APPROXIMATIONS: 128}
# The fits to all rows may take this much of the variance that is allowed. The two cheaper levels share what
# those leave, in these parts.
_OF_ALL_ROWS, _PORTIONS = 0.75, {PILOTS: 0.7, APPROXIMATIONS: 0.3}


class PilotedSampler(Sampler):
    """A `Sampler` of a game whose fits all have a pilot."""

    def _first_blocks(self, table: str) -> int:
        game_plan = self._game_plan
        pairs = game_plan.first_pairs if table == SUBSETS else max(_FIRST_PAIRS[table], game_plan.first_pairs)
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
                wanted[SUBSETS, kind] = blocks = min(wanted[SUBSETS, kind], 2 * blocks)
                least = math.ceil(blocks * game_plan.block_pairs(SUBSETS) / game_plan.block_pairs(PILOTS))
                wanted[PILOTS, kind] = max(wanted.get((PILOTS, kind), 0), least)
        return wanted

    def _unexplained(self, table: str, kind: str, fit: FitPlan, column: str) -> np.ndarray:
        chains = self._column(table, kind, fit, column).reshape(-1, len(self._game_plan.players) + 1)
        return levels.unexplained(chains)

    def _approximate(self, kind: str, fit: FitPlan, positions: np.ndarray) -> list[np.ndarray]:
        """A fit's deviances in the pilot's orderings, with and without what the pilot adds to the quadratic
        approximation; and then, if there is one, the approximation's in its own orderings.
        """
        empty, full = self._read(SUBSETS, shard_name(fit, "ends"))["deviance"].to_numpy()[:2]
        pilot = self._unexplained(PILOTS, kind, fit, "pilot")
        if APPROXIMATIONS not in self._tables:
            shares = [np.nan_to_num(pilot), np.zeros(pilot.shape)]
        else:
            own = self._unexplained(PILOTS, kind, fit, "pilot_approximation")
            pilot = np.where(np.isfinite(pilot), pilot, own)
            curve = levels.Curve.of(own, pilot, positions)
            beside, many = (
                curve(self._unexplained(table, kind, fit, "approximation")) for table in self._tables[1:]
            )
            shares = [beside + pilot - curve(own), beside, many]
        # Some measures take a deviance's logarithm.
        return [np.maximum(full + (empty - full) * each, full / 2) for each in shares]

    def estimate(self, imputed_fits: list[list[FitPlan]], kind: str, score: Score) -> Estimate:
        positions = {table: self._positions(table, kind) for table in self._tables}
        approximate = {
            fit.name: self._approximate(kind, fit, positions[PILOTS]) for fits in imputed_fits for fit in fits
        }

        def gains(table: str, get: Callable[[FitPlan, str], np.ndarray]) -> np.ndarray:
            values = score(imputed_fits, get).reshape(len(positions[table]), -1)
            return orderings.gains(values, positions[table])

        def of_level(table: str, index: int) -> np.ndarray:
            # An approximation has no ranks, so the penalties of AIC and BIC stay with the real game.
            return gains(table, lambda fit, column: approximate[fit.name][index] * (column == "deviance"))

        actual = gains(SUBSETS, lambda fit, column: self._column(SUBSETS, kind, fit, column))
        piloted, beside = of_level(PILOTS, 0), of_level(PILOTS, 1)
        is_approximated = APPROXIMATIONS in self._tables
        few, many = (beside, of_level(APPROXIMATIONS, 2)) if is_approximated else (piloted, piloted)
        spreads = levels.spread_factors(few[: 2 * self._game_plan.first_pairs], many)

        left, missed, many = map(
            orderings.pair_means, (actual - beside[: len(actual)], piloted - beside, many)
        )
        allowed = self._game_plan.tolerance * abs(many.mean(axis=0).sum())
        is_chosen = levels.chosen_players(missed, left, allowed)
        missed, foreseen = levels.only_of(missed, is_chosen), missed.var(axis=0) * ~is_chosen
        left -= missed[: len(left)]
        cheaper = [missed, many] if is_approximated else [missed]
        return Estimate(
            np.sum([each.mean(axis=0) for each in (left, *cheaper)], axis=0),
            [levels.covariance_of_few(left, many, foreseen), *map(orderings.covariance_of_mean, cheaper)],
            spreads,
        )


def sampler_of(game_plan: GamePlan, read: Read) -> Sampler:
    return (PilotedSampler if game_plan.first_pairs else Sampler)(game_plan, read)
