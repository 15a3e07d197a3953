"""The figures of a gap that get intervals. Each is a weighted sum of the values of a few subsets."""

from typing import NamedTuple

import numpy as np

from shapdist.attribution.orderings import stratified_orderings
from shapdist.attribution.steps import Steps
from shapdist.plan.game import FREE, GROUPED, GamePlan

# Up to here every subset counts. Beyond, those of sixteen orderings do: a spread needs only two digits.
_MOST_PLAYERS_IN_FULL, _BLOCKS = 6, 2
_ORDERING_STREAM = 30


class Quantities(NamedTuple):
    """Each figure as its weights on all figures, which are stored in this order.

    Attributes
    ----------
    shapley, last : (players, figures).
    owen, last_in_group : likewise, and without rows where there are no groups. The last gains of a group's
        players add up to the group's own.
    baseline, total, observed : (1, figures).
    """

    shapley: np.ndarray
    last: np.ndarray
    owen: np.ndarray
    last_in_group: np.ndarray
    baseline: np.ndarray
    total: np.ndarray
    observed: np.ndarray

    @classmethod
    def of(cls, game_plan: GamePlan) -> "Quantities":
        players = len(game_plan.players)
        counts = [players] * 2 + [players * bool(game_plan.groups)] * 2 + [1] * 3
        return cls(*np.split(np.eye(sum(counts)), np.cumsum(counts)[:-1]))


def _steps(game_plan: GamePlan) -> list[Steps]:
    players, rng = len(game_plan.players), np.random.default_rng([game_plan.seed, _ORDERING_STREAM])

    def of_orderings(kind: str) -> Steps:
        positions = stratified_orderings(rng, _BLOCKS, game_plan.partition(kind))
        return Steps.of_orderings(positions, len(positions))

    steps = [Steps.of_all_subsets(players) if players <= _MOST_PLAYERS_IN_FULL else of_orderings(FREE)]
    steps.append(Steps.of_last(players, []))
    if game_plan.groups:
        steps += [of_orderings(GROUPED), Steps.of_last(players, game_plan.partition(GROUPED), by_group=True)]
    return steps


def weighted_subsets(game_plan: GamePlan) -> tuple[np.ndarray, np.ndarray]:
    """The subsets, (subsets, players), and their weights in all figures but the observed gap.

    The subsets run from the largest to the smallest, so that those of a batch are alike.
    """
    steps = _steps(game_plan)
    every = np.concatenate([each.members for each in steps])
    keys = np.column_stack([(~every).sum(axis=1).astype(np.uint8), np.packbits(every, axis=1)])
    _, firsts, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    members, weights = every[firsts], []
    ends = np.cumsum([len(each.members) for each in steps])[:-1]
    for each, own in zip(steps, np.split(places.reshape(-1), ends), strict=True):
        block, players = np.zeros(members.shape[::-1]), np.arange(members.shape[1])[:, None]
        np.add.at(block, (players, own[each.after]), each.weights)
        np.add.at(block, (players, own[each.before]), -each.weights)
        weights.append(block)
    return members, np.vstack([*weights, ~members.any(axis=1), members.all(axis=1)])
