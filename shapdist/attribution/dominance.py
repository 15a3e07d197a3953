"""Ranks, and dominance at three levels. A dominates B where it is nowhere worse and somewhere better."""

from collections.abc import Callable, Iterable

import numpy as np

from shapdist.attribution.shapley import player_count
from shapdist.jit.decorators import compiled, inner

# Calls a function on each item, perhaps on several threads.
ForEach = Callable[[Callable[[int], None], Iterable[int]], None]
# The values of one block, and the few blocks that it is compared with, stay in the cache.
_BLOCK_BITS = 11
_VALUES_A_TASK = 2**18
_SURE_ERRORS = 3.0


@inner
def _tally(
    first: np.ndarray, second: np.ndarray, length: int, skipped: int, tolerance: float
) -> tuple[int, int]:
    """How often each side is the larger, over the positions that have none of the ``skipped`` bits."""
    wins = losses = 0
    for i in range(length):
        gap, counts = first[i] - second[i], i & skipped == 0
        wins += counts & (gap > tolerance)
        losses += counts & (gap < -tolerance)
    return wins, losses


@compiled
def _count_wins(values: np.ndarray, start: int, stop: int, tolerance: float, wins: np.ndarray) -> None:
    """Add to ``wins[game, a, b]``, for subsets ``start`` to ``stop`` of the games laid end to end."""
    players = wins.shape[1]
    block = 1 << min(players, _BLOCK_BITS)
    for base in range(start, stop, block):
        game = base >> players
        for a in range(players):
            for b in range(a):
                both = 1 << a | 1 << b
                # Runs shorter than this are not worth a loop of their own: their gaps are masked instead.
                run = min(block, 1 << b if b > 5 else 1 << a if a > 5 else block)
                skipped = both & run - 1
                for at in range(0, block, run):
                    if (base + at) & both == 0:
                        first, second = values[base + at + (1 << a) :], values[base + at + (1 << b) :]
                        won, lost = _tally(first, second, run - skipped, skipped, tolerance)
                        wins[game, a, b] += won
                        wins[game, b, a] += lost


def wins(values: np.ndarray, tolerance: float, for_each: ForEach) -> np.ndarray:
    """Over the subsets without a and b, how often adding a beats adding b, as (a, b, ...)."""
    players = player_count(values)
    games = np.ascontiguousarray(values.T, np.float64).reshape(-1)
    parts: list[np.ndarray] = []

    def count(start: int) -> None:
        first, stop = start >> players, min(start + _VALUES_A_TASK, len(games))
        shared = len(values) > _VALUES_A_TASK
        part = np.zeros_like(total[:1]) if shared else total[first:]
        _count_wins(
            games[first << players :], start - (first << players), stop - (first << players), tolerance, part
        )
        if shared:
            parts.append(part)

    total = np.zeros((len(games) >> players, players, players), np.int64)
    for_each(count, range(0, len(games), _VALUES_A_TASK))
    return np.moveaxis(sum(parts, total), 0, -1).reshape(players, players, *values.shape[1:])


def beats_everywhere(counts: np.ndarray) -> np.ndarray:
    """From how often a beats b, (a, b, ...), to whether a dominates b."""
    return (counts > 0) & (counts.swapaxes(0, 1) == 0)


def leads(values: np.ndarray, tolerance: float) -> np.ndarray:
    """Whether a's value is above b's, as (a, b, ...)."""
    # One player at a time, so that replicates of many players stay in the cache.
    return np.array([own - values > tolerance for own in values])


def leads_surely(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Whether a's sampled value is well above b's, given the standard errors of their differences."""
    return values[:, None] - values > _SURE_ERRORS * errors


def dominates_conditionally(gains: np.ndarray, tolerance: float) -> np.ndarray:
    """From mean gains, (players, sizes, ...), to whether a dominates b in them."""
    # One player at a time: all pairs at once would take gigabytes where there are many replicates.
    return beats_everywhere(np.array([(own - gains > tolerance).any(axis=1) for own in gains]))


def ranks(values: np.ndarray, tolerance: float) -> np.ndarray:
    """1 for the largest value. Ties share the lowest rank."""
    return 1 + leads(values, tolerance).sum(axis=0)
