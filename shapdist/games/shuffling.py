"""What a player of many sparse columns gains by chance, measured on shuffled copies of it.

The bootstrap's own bias is too small where a few rows carry each column, as with postcodes on heavy-tailed
amounts: a column that fits one large claim leaves no residual to resample.
"""

from dataclasses import replace

import numpy as np

from shapdist.games.full import FullModel
from shapdist.kernel.layout import FAILED
from shapdist.kernel.schedule import apart
from shapdist.kernel.solver import Solver

_COPIES = 20
_SHUFFLE_STREAM = 5
_MANY_COLUMNS = 4
# A player is sparse with fewer effective rows than this for each column.
_SPARSE_ROWS = 30
# Shuffling moves rows, so frequencies are written out: up to this many observations.
_MOST_EXPANDED = 10**6


def degrees_of_freedom(solver: Solver) -> list[int]:
    """Each player's own columns, not counting interactions."""
    counts = np.bincount(solver.design.owner_of, solver.roles.free != 0, len(solver.design.owners))
    by_owner = dict(zip(solver.design.owners, counts.tolist(), strict=True))
    return [int(by_owner.get((player,), 0)) for player in range(solver.players)]


def shuffled_gains(full: FullModel, effective: float, seed: int) -> dict[int, float]:
    """For each sparse player, the mean fall in deviance from a shuffled copy, alone and on top of the rest.

    ``effective`` is the effective number of rows.
    """
    solver, sample = full.solver, full.part.sample
    degrees = degrees_of_freedom(solver)
    sparse = [
        player
        for player, count in enumerate(degrees)
        if count >= max(_MANY_COLUMNS, effective / _SPARSE_ROWS)
    ]
    rows, model = np.arange(sample.rows), solver.model
    if not sparse:
        return {}
    if sample.frequency is not None and sample.frequency.sum() <= _MOST_EXPANDED:
        copies = np.ceil(sample.frequency).astype(np.intp)
        rows, model = np.repeat(rows, copies), replace(model, weights=model.weights / copies)
    model, gains = model.take(rows), {}
    for player in sparse:
        # Two models stand in for all that the player joins: that of no player and that of all the others.
        members = np.ones((2, solver.players), bool)
        members[0], members[1, player] = False, False
        betas = solver.walk(apart(members)).betas[0]
        terms = [replace(term, players=(0,)) for term in sample.terms if term.players == (player,)]
        rng, found = np.random.default_rng([seed, _SHUFFLE_STREAM, player]), []
        for lane in range(2):
            fixed = model
            if model.family.support != "nominal":
                fixed = replace(
                    model,
                    offset=np.clip(solver.predictors(betas[:, lane])[0], *_offset_range(model.link))[rows],
                )
            for _ in range(_COPIES // 2):
                shuffled = rows[rng.permutation(len(rows))]
                copy = Solver([term.take(shuffled) for term in terms], fixed, 1)
                if copy.full.outcome[0, 0] != FAILED:
                    found.append(copy.null_deviance - copy.full.deviance[0, 0])
        gains[player] = float(np.mean(found)) if found else 0.0
    return gains


def _offset_range(link: str) -> tuple[float, float]:
    """A level that is pinned at its limit must not overflow when it becomes part of an offset."""
    return {"log": (-100, 100), "logit": (-30, 30), "probit": (-8, 8), "cloglog": (-30, 4)}.get(
        link, (-np.inf, np.inf)
    )
