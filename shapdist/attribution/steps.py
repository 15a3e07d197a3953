"""The steps by which players enter subsets. A Shapley value is a weighted mean over a player's steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from shapdist.attribution.orderings import prefixes


@dataclass(frozen=True)
class Steps:
    """Steps between the rows of a table of subsets.

    Attributes
    ----------
    before, after : the rows without and with the player, as (players, steps).
    weights : likewise; they add up to 1 for each player.
    members : who is in each row's subset, as (subsets, players).
    dropped : where the steps are from the full model down, the sets of players that are dropped together.
    """

    before: np.ndarray
    after: np.ndarray
    weights: np.ndarray
    members: np.ndarray
    dropped: Sequence[Sequence[int]] = ()

    @classmethod
    def of_all_subsets(cls, players: int) -> Self:
        """For a table that is indexed by mask."""
        members = (np.arange(1 << players)[:, None] >> np.arange(players) & 1).astype(bool)
        before = np.nonzero(~members.T)[1].reshape(players, -1)
        by_size = np.array([1 / (players * math.comb(players - 1, size)) for size in range(players)])
        return cls(
            before, before | 1 << np.arange(players)[:, None], by_size[np.bitwise_count(before)], members
        )

    @classmethod
    def of_orderings(cls, positions: np.ndarray, used: int) -> Self:
        """For a table of each ordering's first 0 to p players. Only the first ``used`` orderings count."""
        players = positions.shape[1]
        before = positions[:used].T + (players + 1) * np.arange(used)
        return cls(
            before, before + 1, np.full(before.shape, 1 / used), prefixes(positions).reshape(-1, players)
        )

    @classmethod
    def of_last(cls, players: int, groups: Sequence[Sequence[int]], by_group: bool = False) -> Self:
        """For the table of `last_members`: each player's one step, on top of all others.

        ``by_group`` takes a group's players out one after another, so that their steps add up to its own.
        """
        members = last_members(players, groups)
        before, after = 1 + np.arange(players), np.full(players, len(members) - 1)
        row = players
        for group in groups if by_group else ():
            for earlier, player in pairwise(group):
                row += 1
                before[player], after[player] = row, before[earlier]
        dropped = groups if by_group else [[player] for player in range(players)]
        return cls(before[:, None], after[:, None], np.ones((players, 1)), members, dropped)

    def last_apart(self, players: Sequence[int]) -> list[int]:
        """Those of the players that are dropped from the full model while all the others of them stay."""
        together = [[player for player in each if player in players] for each in self.dropped]
        return [each[0] for each in together if len(each) == 1]

    def rise(self, values: np.ndarray) -> np.ndarray:
        """By how much each step raises the subsets' values."""
        return values[self.after] - values[self.before]

    def mean(self, by_step: np.ndarray) -> np.ndarray:
        return (self.weights * by_step).sum(axis=1)

    @cached_property
    def _matrix(self) -> np.ndarray:
        matrix, players = np.zeros(self.members.shape[::-1]), np.arange(len(self.after))[:, None]
        matrix[players, self.after], matrix[players, self.before] = self.weights, -self.weights
        return matrix

    def shapley(self, values: np.ndarray) -> np.ndarray:
        """Each player's mean rise, from the subsets' values along the first axis."""
        if self.after.shape[1] * 16 < len(self.members):
            # Among many players, each one's steps touch few of the orderings' subsets.
            return np.array(
                [
                    weights @ (values[after] - values[before])
                    for before, after, weights in zip(self.before, self.after, self.weights, strict=True)
                ]
            )
        return self._matrix @ values


def ends_members(players: int) -> np.ndarray:
    """The subsets at both ends of all orderings: no player, all, each alone, and all but each."""
    alone = np.eye(players, dtype=bool)
    return np.concatenate([np.zeros((1, players), bool), np.ones((1, players), bool), alone, ~alone])


def last_members(players: int, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """No player; all but each; all but the first two or more players of each group; and all."""
    everyone = np.arange(players)
    chains = [~np.isin(everyone, group[:count]) for group in groups for count in range(2, len(group) + 1)]
    return np.array([everyone < 0, *~np.eye(players, dtype=bool), *chains, everyone >= 0])


def gains_at_ends(values: np.ndarray) -> np.ndarray:
    """From the values of ``ends_members`` to each player's rise as first and last: (2, players, ...)."""
    alone, without = values[2:].reshape(2, -1, *values.shape[1:])
    return np.stack([alone - values[0], values[1] - without])
