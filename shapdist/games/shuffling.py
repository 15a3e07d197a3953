"""What a player of many sparse columns gains by chance, measured on shuffled copies of it.

The bootstrap's own bias is too small where a few rows carry each column, as with postcodes on heavy-tailed
amounts: a column that fits one large claim leaves no residual to resample.
"""

from dataclasses import replace

import numpy as np

from shapdist.data.sample import Term
from shapdist.games.full import FullModel
from shapdist.kernel.layout import FAILED
from shapdist.kernel.model import Model
from shapdist.kernel.schedule import apart
from shapdist.kernel.solver import Solver

_COPIES = 20
_SHUFFLE_STREAM = 5
_MANY_COLUMNS = 4
# A player is sparse with fewer effective rows than this for each column.
_SPARSE_ROWS = 30
# Shuffling moves rows, so frequencies are written out: up to this many observations.
_MOST_EXPANDED = 10**6
# A level that is pinned at its limit must not overflow when it becomes part of an offset.
_OFFSET_RANGES = {"log": (-100, 100), "logit": (-30, 30), "probit": (-8, 8), "cloglog": (-30, 4)}


def degrees_of_freedom(solver: Solver) -> list[int]:
    """Each player's own columns, not counting interactions."""
    counts = np.bincount(solver.design.owner_of, solver.roles.free != 0, len(solver.design.owners))
    return [int(count) for count in solver.by_player(counts.tolist())]


def _chance_share(model: Model, terms: list[Term], rows: np.ndarray, rng: np.random.Generator) -> float:
    """The mean share of a model's null deviance that shuffled copies of the terms explain."""
    shares = []
    for _ in range(_COPIES // 2):
        shuffled = rows[rng.permutation(len(rows))]
        copy = Solver([term.take(shuffled) for term in terms], model, 1)
        if copy.has_deviance and copy.full.outcome[0, 0] != FAILED:
            shares.append(1 - copy.full.deviance[0, 0] / copy.null_deviance)
    return min(float(np.mean(shares)), 0.99) if shares else 0.0


def shuffled_gains(full: FullModel, effective: float, seed: int) -> dict[int, float]:
    """For each sparse player, the fall in deviance that is due to chance, alone and on top of the rest.

    ``effective`` is the effective number of rows.
    """
    solver, sample = full.solver, full.part.sample
    least = max(_MANY_COLUMNS, effective / _SPARSE_ROWS)
    sparse = [player for player, count in enumerate(degrees_of_freedom(solver)) if count >= least]
    if not sparse or full.part.observations > max(_MOST_EXPANDED, 2 * sample.rows):
        return {}
    rows, model = np.arange(sample.rows), solver.model
    if sample.frequency is not None:
        copies = np.ceil(sample.frequency).astype(np.intp)
        rows, model = np.repeat(rows, copies), replace(model, weights=model.weights / copies)
    model, gains = model.take(rows), {}
    for player in sparse:
        # Two models stand in for all that the player joins: that of no player and that of all the others.
        members = np.repeat([[False], [True], [False], [True]], solver.players, axis=1)
        members[:, player] = False, False, True, True
        fits = solver.walk(apart(members))
        terms = [replace(term, players=(0,)) for term in sample.terms if term.players == (player,)]
        rng, gains[player] = np.random.default_rng([seed, _SHUFFLE_STREAM, player]), 0.0
        for lane in range(2):
            joined = model
            if model.family.support != "nominal":
                limits = _OFFSET_RANGES.get(model.link, (-np.inf, np.inf))
                joined = replace(
                    model, offset=solver.predictors(fits.betas[0, :, lane])[0].clip(*limits)[rows]
                )
            # Chance takes its share of what the player's real effect leaves, not of all that was there.
            share = _chance_share(joined, terms, rows, rng)
            gains[player] += float(fits.deviance[0, lane + 2]) * share / (1 - share) / 2
    return gains
