"""Sampled orderings: which are drawn, round by round, and what they say of the Shapley values.

A GLM's orderings are costly, so few are fitted. They tell how far the game is from its quadratic
approximation, whose own Shapley values come from many more orderings that need no pass over the rows. The
approximation is thus a control variate. Each ordering comes with its reverse, which is antithetic sampling.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapdist.attribution import orderings
from shapdist.games.job import Read
from shapdist.plan.game import APPROXIMATIONS, BLOCK_PAIRS, PILOTS, SUBSETS, FitPlan, GamePlan, shard_name

# The first round is large enough for its own error to be known to about an eighth.
_FIRST_BLOCKS = {SUBSETS: 8, APPROXIMATIONS: 64}
# Sampling stops here even short of the tolerance, as when there is next to nothing to share out.
_MOST_BLOCKS = {SUBSETS: 2**12, PILOTS: 2**12, APPROXIMATIONS: 2**14}
_MOST_SUBSETS = 2**24
_POWERS = 5
# The pilot's first orderings are those that are fitted to all rows.
_STREAMS = {SUBSETS: 10, PILOTS: 10, APPROXIMATIONS: 20}


class Draw(NamedTuple):
    """Some blocks of one stream of orderings, for one fit: a shard."""

    table: str
    kind: str
    start: int
    stop: int

    def name(self, fit: FitPlan) -> str:
        return shard_name(fit, f"{self.kind}-{self.start:06d}")

    def pairs(self, game_plan: GamePlan) -> int:
        return (self.stop - self.start) * game_plan.block_pairs(self.table)

    def positions(self, game_plan: GamePlan) -> np.ndarray:
        stream, groups = (
            _STREAMS[self.table] + game_plan.kinds.index(self.kind),
            game_plan.partition(self.kind),
        )
        rng = np.random.default_rng([game_plan.seed, stream, self.start])
        if not game_plan.first_pairs:
            return orderings.random_orderings(rng, self.pairs(game_plan), groups)
        if self.table == APPROXIMATIONS:
            return orderings.stratified_orderings(rng, self.stop - self.start, groups)
        # Each block has its own seed, so the pilot's shards need not have the bounds of those of all rows.
        first, skipped = divmod(self.start * game_plan.block_pairs(self.table), BLOCK_PAIRS)
        stop = skipped + self.pairs(game_plan)
        blocks = [
            orderings.stratified_orderings(np.random.default_rng([game_plan.seed, stream, block]), 1, groups)
            for block in range(first, first + math.ceil(stop / BLOCK_PAIRS))
        ]
        return np.concatenate(blocks)[2 * skipped : 2 * stop]


@dataclass(frozen=True)
class Estimate:
    """Mean gains, and the covariance of their errors from each table's orderings.

    ``spreads`` are `levels.spread_factors`, where the replicates have only the first few orderings.
    """

    mean: np.ndarray
    covariances: list[np.ndarray]
    spreads: np.ndarray | None = None

    @property
    def covariance(self) -> np.ndarray:
        return np.sum(self.covariances, axis=0)


# From the fits by imputation, and a function that gives a fit's column, to values.
Score = Callable[[list[list[FitPlan]], Callable[[FitPlan, str], np.ndarray]], np.ndarray]


def summed(column: str) -> Score:
    """Minus the fits' scaled deviances, added up: the same shares as under ``kl``."""
    return lambda imputed_fits, get: (
        -np.asarray(sum(get(fit, column) / fit.dispersion for fits in imputed_fits for fit in fits))
    )


class Sampler:
    """Replays a game's rounds from its shards. The draws depend on the seed and the deviances alone."""

    def __init__(self, game_plan: GamePlan, read: Read) -> None:
        self._game_plan, self._read = game_plan, read
        self.draws: list[Draw] = []
        self.reached_tolerance = True
        self._tables = game_plan.tables

    def rounds(self) -> Iterator[list[Draw]]:
        """Each round's draws. The next is asked for only once their shards can be read."""
        wanted = {
            (table, kind): self._first_blocks(table)
            for table in self._tables
            for kind in self._game_plan.kinds
        }
        while new := [draw for stream, blocks in wanted.items() for draw in self._extend(*stream, blocks)]:
            self.draws += new
            yield new
            wanted = self._wanted()

    def _blocks(self, table: str, kind: str) -> int:
        return max((draw.stop for draw in self.draws if draw[:2] == (table, kind)), default=0)

    def _first_blocks(self, table: str) -> int:
        return _FIRST_BLOCKS[table]

    def _shard_blocks(self, table: str, count: int) -> int:
        """How many of a round's ``count`` blocks make a shard."""
        game_plan, pairs = self._game_plan, self._game_plan.block_pairs(table)
        seconds = 2 * pairs * max(fit.ordering_seconds(table) for fit in game_plan.fits)
        most = min(10 / seconds, 2**21 / (pairs * len(game_plan.players) ** 2))
        return max(1, int(min(max(count / 16, 0.005 / seconds), most)))

    def _extend(self, table: str, kind: str, blocks: int) -> list[Draw]:
        start = self._blocks(table, kind)
        size = self._shard_blocks(table, blocks - start)
        return [Draw(table, kind, first, min(first + size, blocks)) for first in range(start, blocks, size)]

    def _excesses(self, estimate: Estimate, allowed: float) -> dict[str, float]:
        """By table, the variance from its orderings over its part of the ``allowed`` variance."""
        # Approximate orderings are cheap, so they get the smaller part of the error.
        portions = (0.75, 0.25) if APPROXIMATIONS in self._tables else (1.0,)
        return {
            table: float(covariance.diagonal().max() / max(portion * allowed, 1e-300))
            for table, covariance, portion in zip(self._tables, estimate.covariances, portions, strict=True)
        }

    def _wanted(self) -> dict[tuple[str, str], int]:
        """How many blocks each stream needs in all, by the errors so far."""
        game_plan = self._game_plan
        wanted: dict[tuple[str, str], int] = {}
        self.reached_tolerance = True
        most = _MOST_BLOCKS | {
            SUBSETS: min(_MOST_BLOCKS[SUBSETS], _MOST_SUBSETS // (2 * BLOCK_PAIRS * len(game_plan.players)))
        }
        for kind in game_plan.kinds:
            for part in game_plan.parts:
                estimate = self.estimate(game_plan.fits_of(part), kind, summed(game_plan.column))
                allowed = (game_plan.tolerance * game_plan.size_of(estimate.mean)) ** 2
                if estimate.covariance.diagonal().max() <= allowed:
                    continue
                self.reached_tolerance = False
                for table, excess in self._excesses(estimate, allowed).items():
                    if excess > 1:
                        blocks = math.ceil(
                            min(self._blocks(table, kind) * min(1.1 * excess, 16), most[table])
                        )
                        wanted[table, kind] = max(wanted.get((table, kind), 0), blocks)
        return wanted

    def _column(self, table: str, kind: str, fit: FitPlan, column: str) -> np.ndarray:
        tables = [self._read(table, draw.name(fit)) for draw in self.draws if draw[:2] == (table, kind)]
        return np.concatenate([table[column].to_numpy() for table in tables])

    def _positions(self, table: str, kind: str) -> np.ndarray:
        draws = [draw for draw in self.draws if draw[:2] == (table, kind)]
        return np.concatenate([draw.positions(self._game_plan) for draw in draws])

    def estimate(self, imputed_fits: list[list[FitPlan]], kind: str, score: Score) -> Estimate:
        players = len(self._game_plan.players)
        positions = {table: self._positions(table, kind) for table in self._tables}

        def pair_gains(table: str, values: np.ndarray) -> np.ndarray:
            return orderings.pair_means(orderings.gains(values.reshape(-1, players + 1), positions[table]))

        def controls(table: str) -> Iterator[np.ndarray]:
            """Gains in powers of the approximation: a deviance is nearly a smooth function of it."""
            for part in dict.fromkeys(fit.key.part for fit in imputed_fits[0]):
                fits = [fit for fits in imputed_fits for fit in fits if fit.key.part == part]
                values = sum(self._column(table, kind, fit, "approximation") for fit in fits)
                chains = np.reshape(values, (-1, players + 1))
                if self._game_plan.observed_gap is not None:
                    # A gap does not rise steadily from no player to all, so its powers have no scale.
                    yield pair_gains(table, chains)
                    continue
                empty, full = chains[:, :1], chains[:, -1:]
                scaled = (2 * chains - empty - full) / np.where(empty > full, empty - full, np.inf)
                power = np.ones_like(scaled)
                for _ in range(_POWERS):
                    power *= scaled
                    yield pair_gains(table, power)

        actual = pair_gains(
            SUBSETS, score(imputed_fits, lambda fit, column: self._column(SUBSETS, kind, fit, column))
        )
        if APPROXIMATIONS not in self._tables:
            return Estimate(actual.mean(axis=0), [orderings.covariance_of_mean(actual)])
        rest, multiples = orderings.controlled(actual, np.stack(list(controls(SUBSETS)), axis=-1))
        many = np.sum(
            [multiple * gains for multiple, gains in zip(multiples, controls(APPROXIMATIONS), strict=True)],
            axis=0,
        )
        covariances = [orderings.covariance_of_mean(rest), orderings.covariance_of_mean(many)]
        return Estimate(rest.mean(axis=0) + many.mean(axis=0), covariances)
