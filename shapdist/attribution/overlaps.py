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


def best_masks(values: np.ndarray) -> np.ndarray:
    """For each size from 0 to p, the mask of the subset with the highest value."""
    players = player_count(values)
    low = players // 2
    # By the size of a mask's high half, and by its low half.
    tops = np.full((players - low + 1, 1 << low), -np.inf)
    high_sizes, rows = np.bitwise_count(np.arange(len(values) >> low)), list(tops)
    for size, row in zip(high_sizes.tolist(), values.reshape(-1, 1 << low), strict=True):
        np.maximum(rows[size], row, out=rows[size])
    sizes = np.arange(len(tops), dtype=np.uint8)[:, None] + np.bitwise_count(np.arange(1 << low))
    masks = np.zeros(players + 1, np.int64)
    for size in range(players + 1):
        cells = np.flatnonzero(sizes == size)
        high_size, column = divmod(cells[tops.flat[cells].argmax()], 1 << low)
        rivals = np.flatnonzero(high_sizes == high_size) << low | column
        masks[size] = rivals[values[rivals].argmax()]
    return masks


def _by_high_size(values: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The table with a row for each high half of a mask, in blocks whose halves have equally many players.

    Yields that number, the halves and their rows. The blocks share one buffer, which stays in the cache.
    """
    table = values.reshape(-1, 1 << player_count(values) // 2)
    sizes = np.bitwise_count(np.arange(len(table)))
    buffer = np.empty((max(_CELLS_AT_ONCE // table.shape[1], 1), table.shape[1]), table.dtype)
    for size in range(int(sizes[-1]) + 1):
        highs = np.flatnonzero(sizes == size)
        for some in (highs[each] for each in chunks(len(highs), len(buffer))):
            # A check of the bounds would make NumPy write to a copy first.
            yield size, some, table.take(some, axis=0, out=buffer[: len(some)], mode="clip")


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
    sizes = np.arange(players - low + 1)[:, None] + np.bitwise_count(np.arange(len(of_low)))
    own, adding = multiples.take(sizes, axis=1), np.column_stack([np.ones(len(of_high)), of_high])
    sums, by_high = np.zeros((len(sizes), adding.shape[1], len(of_low))), np.zeros(len(of_high))
    for size, highs, block in _by_high_size(values):
        sums[size] += adding[highs].T @ block
        by_high[highs] = block @ own[2, size]
    by_low = np.einsum("ksl,sl->kl", own, sums[:, 0])
    mixed = np.einsum("sl,shl->hl", own[2], sums[:, 1:]) @ of_low
    linear = np.concatenate([by_low[1] @ of_low, (sums[:, 1:] @ own[1, :, :, None]).sum(axis=(0, 2))])
    products = np.block([[of_low.T * by_low[2] @ of_low, mixed.T], [mixed, of_high.T * by_high @ of_high]])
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
