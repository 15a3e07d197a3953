"""Shapley and Owen values of a game whose every subset has a value.

``values`` is indexed by mask along its first axis. Further axes, such as replicates, are carried along.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from shapdist.chunks import chunks

# Subsets whose values are gathered at a time.
_GATHERED = 2**22


def player_count(values: np.ndarray) -> int:
    return len(values).bit_length() - 1


def members_of(masks: np.ndarray, players: int) -> np.ndarray:
    """From the subsets' masks to which players are in each, as (subsets, players)."""
    return (masks[:, None] >> np.arange(players) & 1).astype(bool)


@cache
def _tallies(players: int) -> tuple[np.ndarray, np.ndarray]:
    """For each subset of this many players, its size as a one-hot column, and who is in it."""
    masks = np.arange(1 << players)
    sizes = np.bitwise_count(masks) == np.arange(players + 1)[:, None]
    members = masks >> np.arange(players)[:, None] & 1
    return sizes.astype(float), members.astype(float)


def _gains_of_half(by_size: np.ndarray, players: int) -> np.ndarray:
    """Sum one half's players' gains by model size, from sums over the other half: (sizes, subsets, ...)."""
    others = len(by_size)
    sizes, members = _tallies(players)
    signed = members[:, None] * sizes[1:] - (1 - members[:, None]) * sizes[:-1]
    sums = signed.reshape(-1, 1 << players) @ by_size
    sums = sums.reshape(others, players, players, by_size.shape[-1])
    gains = np.zeros((players, others + players - 1, by_size.shape[-1]))
    for size in range(others):
        gains[:, size : size + players] += sums[size]
    return gains


def conditional_gains(values: np.ndarray) -> np.ndarray:
    """Each player's mean gain in models of size 1, 2, ... p, of shape (players, sizes, ...).

    The mask is cut in two halves, so that the table is read twice, by matrix products, and not p times.
    """
    players = player_count(values)
    low, high = players // 2, players - players // 2
    table = values.reshape(1 << high, 1 << low, -1)
    over_high = (_tallies(high)[0] @ table.reshape(1 << high, -1)).reshape(high + 1, 1 << low, -1)
    if table.shape[2] == 1:
        over_low = (table[:, :, 0] @ _tallies(low)[0].T).T[:, :, None]
    else:
        over_low = (_tallies(low)[0] @ table).swapaxes(0, 1)
    sums = np.concatenate([_gains_of_half(over_high, low), _gains_of_half(over_low, high)])
    counts = np.array([math.comb(players - 1, size) for size in range(players)])
    return (sums / counts[:, None]).reshape(players, players, *values.shape[1:])


def shapley_values(values: np.ndarray) -> np.ndarray:
    """Split ``v(all players) - v(no player)`` among the p players.

    ``phi[i] = sum over S without i of (v(S + i) - v(S)) / (p * comb(p - 1, |S|))``
    """
    return conditional_gains(values).mean(axis=1)


def unions(masks: Sequence[int]) -> np.ndarray:
    """The union of every subset of these masks, indexed by that subset's own mask."""
    result = np.zeros(1, np.int64)
    for mask in masks:
        result = np.concatenate([result, result | mask])
    return result


def owen_values(values: np.ndarray, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """The mean gain of each player over the orderings that keep every group together.

    ``groups`` is a partition of the players. A group's Owen values add up to its Shapley value in the game
    among groups.
    """
    masks = [sum(1 << player for player in group) for group in groups]
    among_groups = shapley_values(values[unions(masks)])
    by_size = np.array([1 / (len(groups) * math.comb(len(groups) - 1, size)) for size in range(len(groups))])
    owen = np.empty((player_count(values), *values.shape[1:]))
    for index, group in enumerate(groups):
        if len(group) == 1:
            owen[group[0]] = among_groups[index]
            continue
        others = unions(masks[:index] + masks[index + 1 :])
        weights = by_size[np.bitwise_count(np.arange(len(others)))]
        own = unions([1 << player for player in group])
        some = chunks(len(others), max(_GATHERED // len(own), 1))
        within: Any = sum(
            np.tensordot(weights[chunk], values[others[chunk, None] | own], axes=1) for chunk in some
        )
        owen[list(group)] = shapley_values(within)
    return owen
