"""How far two players stand in for each other, and the best subset of each size, from all subsets' values.

The overlap of a and b is minus their Shapley interaction index (Grabisch and Roubens, 1999):

    sum over S without a and b of (v(S + a) + v(S + b) - v(S + a + b) - v(S)) / ((p - 1) * comb(p - 2, |S|))
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from shapdist.attribution.shapley import members_of, player_count
from shapdist.chunks import chunks

# From a subset, and some that differ from it in a player or two, (subsets, players), to the latter's values.
NearbyValues = Callable[[np.ndarray, np.ndarray], np.ndarray]
_CELLS_AT_ONCE = 2**17


def _by_high_size(values: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The table with a row for each high half of a mask, in blocks whose halves have equally many players.

    Yields that number, the halves and their rows.
    """
    table = values.reshape(-1, 1 << player_count(values) // 2)
    sizes = np.bitwise_count(np.arange(len(table)))
    for size in range(int(sizes[-1]) + 1):
        highs = np.flatnonzero(sizes == size)
        for some in chunks(len(highs), max(_CELLS_AT_ONCE // table.shape[1], 1)):
            yield size, highs[some], table[highs[some]]


def best_masks(values: np.ndarray) -> np.ndarray:
    """For each size from 0 to p, the mask of the subset with the highest value."""
    players = player_count(values)
    low = players // 2
    low_sizes = np.bitwise_count(np.arange(1 << low))
    order = np.argsort(low_sizes, kind="stable")
    starts = np.searchsorted(low_sizes[order], np.arange(low + 2))
    best, masks = np.full(players + 1, -np.inf), np.zeros(players + 1, np.int64)
    for size, highs, block in _by_high_size(values):
        tops = block.max(axis=0)[order]
        for more in np.flatnonzero(np.maximum.reduceat(tops, starts[:-1]) > best[size : size + low + 1]):
            column = order[starts[more] + tops[starts[more] : starts[more + 1]].argmax()]
            row = block[:, column].argmax()
            best[size + more], masks[size + more] = block[row, column], highs[row] << low | column
    return masks


def _coefficients(players: int) -> np.ndarray:
    """By the size of T, the multiple of v(T) where T has none, one or both of the pair: (3, sizes)."""
    weights = [1 / ((players - 1) * math.comb(players - 2, size)) for size in range(players - 1)]
    return np.array([np.pad(weights, (held, 2 - held)) * sign for held, sign in enumerate((-1, 1, -1))])


def overlap_weights(players: int) -> np.ndarray:
    """What turns all subsets' values into the overlaps of the pairs of ``np.triu_indices``."""
    members = members_of(np.arange(1 << players), players).T.astype(np.intp)
    first, second = np.triu_indices(players, 1)
    return _coefficients(players)[members[first] + members[second], members.sum(axis=0)]


def exact_overlaps(values: np.ndarray) -> np.ndarray:
    """Each pair's overlap, as a square matrix whose diagonal means nothing. The table is read once.

    A subset's multiple is ``constant + (x_a + x_b) * linear + x_a * x_b * product`` in the indicators x of
    its players, so the overlaps follow from the values' weighted moments.
    """
    players = player_count(values)
    low, (none, one, both) = players // 2, _coefficients(players)
    multiples = np.array([none, one - none, both - 2 * one + none])
    of_low = members_of(np.arange(1 << low), low).astype(float)
    of_high = members_of(np.arange(len(values) >> low), players - low).astype(float)
    low_sizes = of_low.sum(axis=1).astype(np.intp)
    by_low, by_high = np.zeros((3, len(of_low))), np.zeros((3, len(of_high)))
    across = np.zeros((players - low, len(of_low)))
    for size, highs, block in _by_high_size(values):
        own = multiples[:, size + low_sizes]
        sums = np.vstack([np.ones(len(highs)), of_high[highs].T]) @ block
        by_low += own * sums[0]
        across += own[2] * sums[1:]
        by_high[:, highs] = own @ block.T
    linear, mixed = np.concatenate([by_low[1] @ of_low, by_high[1] @ of_high]), across @ of_low
    products = np.block([[of_low.T * by_low[2] @ of_low, mixed.T], [mixed, of_high.T * by_high[2] @ of_high]])
    return by_low[0].sum() + linear[:, None] + linear + products


def sampled_overlaps(
    values_near: NearbyValues, players: int, pairs: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The overlaps and their standard errors, from so many ``pairs`` of a random subset and its complement.

    A subset that has each player with a uniform probability u has the overlap's weights, for all pairs at
    once. The u are stratified.
    """
    first, second = np.triu_indices(players, 1)
    single = np.eye(players, dtype=bool)
    toggles = np.concatenate([np.zeros((1, players), bool), single, single[first] | single[second]])

    def around(base: np.ndarray) -> np.ndarray:
        own, ones, twos = np.split(values_near(base, base ^ toggles), [1, players + 1])
        return np.where(base[first] == base[second], 1, -1) * (ones[first] + ones[second] - twos - own)

    bases = rng.random((pairs, players)) < ((np.arange(pairs) + rng.random(pairs)) / (2 * pairs))[:, None]
    draws = np.array([(around(base) + around(~base)) / 2 for base in bases])
    found = np.zeros((2, players, players))
    found[:, first, second] = draws.mean(axis=0), draws.std(axis=0, ddof=1) / np.sqrt(pairs)
    return found[0] + found[0].T, found[1] + found[1].T
