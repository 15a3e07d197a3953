"""The cost model of the compiled walk, and the order of players that makes it cheapest.

A subset's fit passes over merged rows: those that its players can tell apart. Their number follows from the
columns' cardinalities.
"""

import math

import numpy as np

from shapdist.kernel.lanes import LANES
from shapdist.kernel.schedule import LANE_PLAYERS
from shapdist.kernel.solver import Solver
from shapdist.model.fitter import Cost

_MOST_FREE = 13


def _by_player(solver: Solver, by_player_set: list[float]) -> list[float]:
    """What is each player's own, without its interactions."""
    of_set = dict(zip(solver.design.player_sets, by_player_set, strict=True))
    return [of_set.get((player,), 0.0) for player in range(solver.players)]


def _strengths(solver: Solver) -> list[float]:
    """By player set, roughly how much its coefficients move the full model's linear predictor."""
    design, fitted = solver.design, solver.roles.free >= 0
    weights = design.diagonal_of(solver.hessian) * fitted
    beta = np.where(fitted, solver.beta, 0.0)
    strengths = np.bincount(design.player_set_of, weights * beta * beta, len(design.player_sets))
    for block in design.blocks:
        if block.width > 1 and block.term >= 0:
            own = weights[block.span]
            strengths[block.player_set] -= (own @ beta[block.span]) ** 2 / (own.sum() or 1)
    return strengths.tolist()


def _log_cardinalities(solver: Solver) -> tuple[float, list[float]]:
    """In logs, the distinct rows that a typical subset allows, and each player's factor on them."""
    design = solver.design
    # A column that never repeats allows all rows.
    cardinalities = np.where(design.radices > 0, design.radices, len(solver.table))
    by_player_set = (design.needs @ np.log(cardinalities)).tolist()
    by_player = _by_player(solver, by_player_set)
    return by_player_set[0] + sum(by_player) / 2, by_player


def _merged_rows(solver: Solver) -> float:
    """Roughly how many rows a subset's fit passes over, on average."""
    typical, by_player = _log_cardinalities(solver)
    spread, most = math.sqrt(sum(value * value for value in by_player)) / 2, math.log(len(solver.table))
    return sum(math.exp(min(typical + 1 + z * spread, most)) for z in (-1.3, -0.5, 0, 0.5, 1.3)) / 5


def _sparse_cost(solver: Solver, row_seconds: float, most_free: int) -> Cost:
    """A subset of a design with large factors takes some tens of passes over all rows."""
    design, rows, predictors = solver.design, len(solver.table), solver.design.predictor_count
    passes = 8 if rows > 100 * design.columns else 30
    seconds = (
        passes * (rows * row_seconds + 1e-9 * (10_000 + 10 * design.columns))
        + 1e-10 * len(design.narrow) ** 3
    )
    return Cost(
        seconds=seconds,
        ordering_seconds=2 * (solver.players + 1) * seconds,
        most_free=most_free,
        row_seconds=row_seconds,
        refit_row_seconds=200 * row_seconds * LANES,
        factoring_seconds=2 * LANES * seconds,
        # The rows' curvatures, the vectors of Newton's method, and some copies of a shard's coefficients.
        working_bytes=4 * LANES * rows * predictors * (predictors + 1)
        + 8 * design.columns * (20 * LANES + (5 << most_free)),
        coefficients=len(design.narrow),
    )


def cost_of(solver: Solver) -> Cost:
    design, rows = solver.design, len(solver.table)
    row_seconds = 1e-9 * (4 * design.predictor_count + 0.4 * len(design.blocks)) / LANES
    most_free = min(_MOST_FREE, max(LANE_PLAYERS, 23 - design.columns.bit_length()))
    if design.large:
        return _sparse_cost(solver, 2 * row_seconds, most_free)
    dense = design.columns - design.diagonal
    live = dense * 0.6
    algebra_seconds = 1e-9 * (3000 + 0.15 * live * live * (design.diagonal + live)) / LANES
    return Cost(
        seconds=3 * _merged_rows(solver) * row_seconds + algebra_seconds,
        ordering_seconds=(solver.players + 1) * (4 * rows * row_seconds + 3 * algebra_seconds),
        most_free=most_free,
        row_seconds=row_seconds,
        refit_row_seconds=30 * row_seconds * LANES,
        factoring_seconds=1e-7 * design.columns * (dense + 20),
        # The merged rows, and four Hessians in each lane.
        working_bytes=24 * min(rows, 2**22) + 8 * 4 * LANES * design.hessian_size,
        coefficients=design.columns,
    )


def cheapest_order(solver: Solver) -> list[int]:
    """The players that vary across the lanes, then the others from the weakest up."""
    design, strength = solver.design, _by_player(solver, _strengths(solver))
    typical, cardinality = _log_cardinalities(solver)
    weakest_first = sorted(range(solver.players), key=lambda player: strength[player])
    if design.large:
        # A batch takes as many steps as its hardest lane, so large factors vary last.
        large = {player for block in design.large for player in design.player_sets[block.player_set]}
        weakest_first.sort(key=lambda player: player in large)
        best_first = sorted(weakest_first, key=lambda player: (player in large, -strength[player]))
    elif typical < math.log(len(solver.table)) + 2:
        # Lanes share a table, so they take the players that enlarge it least.
        best_first = sorted(weakest_first, key=lambda player: cardinality[player])
    else:
        # Every lane pays for the lanes' players, so they take those of fewest blocks; and of those
        # the strongest, whose loss would spoil a start the most.
        player_sets = [design.player_sets[block.player_set] for block in design.blocks]
        best_first = sorted(
            weakest_first, key=lambda player: (player_sets.count((player,)), -strength[player])
        )
    lanes = best_first[:LANE_PLAYERS]
    return lanes + [player for player in weakest_first if player not in lanes]
