"""Shapley values from sampled orderings of the players.

An ordering is given by ``positions``: each player's place in it, from 0. Orderings come in pairs, one the
reverse of the other, whose mean has a fraction of the variance of two apart.
"""

from collections.abc import Sequence

import numpy as np


def _with_reverses(positions: np.ndarray) -> np.ndarray:
    players = positions.shape[1]
    return np.stack([positions, players - 1 - positions], axis=1).reshape(-1, players)


def _by_turns(turns: np.ndarray, within: np.ndarray, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """Orderings and their reverses, from the groups' places and numbers below 1 that rank their players."""
    group_of = np.empty(within.shape[1], np.intp)
    for index, group in enumerate(groups):
        group_of[list(group)] = index
    return _with_reverses((turns[:, group_of] + within).argsort(axis=1).argsort(axis=1))


def random_orderings(rng: np.random.Generator, pairs: int, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """Orderings that keep each of the groups, a partition of the players, together: (2 * pairs, players)."""
    turns = rng.random((pairs, len(groups))).argsort(axis=1)
    return _by_turns(turns, rng.random((pairs, sum(map(len, groups)))), groups)


def stratified_orderings(
    rng: np.random.Generator, blocks: int, groups: Sequence[Sequence[int]]
) -> np.ndarray:
    """Blocks of four pairs of `random_orderings`, each of which is a Latin hypercube.

    Each group has a turn in each eighth of the way, and in a block's first two pairs, in each quarter.
    """
    count = len(groups)
    eighths = np.array([0, 2, 1, 3])[:, None] ^ rng.integers(4, size=(blocks, 1, count))
    turns = (eighths.reshape(-1, count) + rng.random((4 * blocks, count))) / 8 - 0.5
    turns *= rng.choice([-1, 1], turns.shape)
    within = rng.random((4 * blocks, sum(map(len, groups))))
    return _by_turns(turns.argsort(axis=1).argsort(axis=1), within, groups)


def balanced_orderings(rng: np.random.Generator, pairs: int, players: int) -> np.ndarray:
    """Rows of random Latin squares, so that in ``players`` pairs each player takes each place."""
    squares = [
        rng.permutation(players)[(rng.permutation(players)[:, None] + rng.permutation(players)) % players]
        for _ in range(-(-pairs // players))
    ]
    return _with_reverses(np.concatenate(squares)[:pairs])


def prefixes(positions: np.ndarray) -> np.ndarray:
    """Who is among the first 0 to p players of each ordering: (orderings, p + 1, players)."""
    return positions[:, None, :] < np.arange(positions.shape[1] + 1)[:, None]


def gains(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each player's gain in each ordering, from the prefixes' values, (orderings, p + 1, ...)."""
    return np.diff(values, axis=1)[np.arange(len(positions))[:, None], positions]


def pair_means(gains: np.ndarray) -> np.ndarray:
    return (gains[0::2] + gains[1::2]) / 2


def gains_by_size(gains: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each player's mean gain at each place, (players, sizes, ...), where it takes every place."""
    taken = positions[:, :, None] == np.arange(positions.shape[1])
    return np.einsum("ops,op...->ps...", taken / taken.sum(axis=0), gains, optimize=True)


def controlled(actual: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take the gains in other games, (pairs, players, games), off the actual ones, as control variates.

    Returns what is left, and the multiples that were taken off. One multiple for all players keeps the sum.
    """
    centred = (controls - controls.mean(axis=0)).reshape(-1, controls.shape[-1])
    # A game whose gains vary by rounding alone controls nothing.
    centred *= centred.std(axis=0) > 1e-9 * np.abs(controls).max(axis=(0, 1))
    multiples = np.linalg.lstsq(centred, (actual - actual.mean(axis=0)).reshape(-1), rcond=1e-6)[0]
    return actual - controls @ multiples, multiples


def covariance_of_mean(samples: np.ndarray) -> np.ndarray:
    centred = samples - samples.mean(axis=0)
    return centred.T @ centred / (len(samples) * (len(samples) - 1))
