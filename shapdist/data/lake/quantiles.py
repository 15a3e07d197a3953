"""Exact quantiles of numbers that come in pieces, in bounded memory."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shapdist.partitions.pieces import Pieces

# Of the numbers between two edges, about so many at most are gathered.
MOST_GATHERED = 100_000
# So many distinct numbers are listed in a pass, and in all.
DISTINCT_A_PASS = 2**22
MOST_DISTINCT = 2**24


def quantiles(pieces: Pieces[np.ndarray], some: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What ``np.quantile`` gives for all the numbers. ``some`` of them include the least and the greatest.

    With a random sample as the edges of a histogram, one pass finds the two edges between which each wanted
    number lies, and a second gathers the few numbers there. Numbers with many ties need only the first.
    """
    edges = np.unique(some)
    while len(shares):
        below, up_to = pieces.total(partial(_cumulative_counts, edges))
        places = (up_to[-1] - 1) * shares
        ranks = np.stack([np.floor(places), np.ceil(places)], axis=1).astype(np.int64)
        upper = np.searchsorted(up_to, ranks, "right")
        is_between = ranks < below[upper]
        ends = np.unique(upper[is_between])
        steps = -((up_to[ends - 1] - below[ends]) // MOST_GATHERED)
        gathered = pieces.total(partial(_between, edges[ends - 1], edges[ends], steps)) if len(ends) else ()
        if (steps > 1).any():
            # Too many lie there, and a spread of them makes a finer histogram.
            edges = np.union1d(edges, np.concatenate([part for parts in gathered for part in parts]))
            continue
        pairs = edges[upper]
        for end, parts in zip(ends, gathered, strict=True):
            is_own = is_between & (upper == end)
            pairs[is_own] = np.sort(np.concatenate(parts))[ranks[is_own] - up_to[end - 1]]
        return np.array([np.quantile(pair, place % 1) for pair, place in zip(pairs, places, strict=True)])
    return np.empty(0)


def _cumulative_counts(edges: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many numbers are below each edge, and how many are at most that edge."""
    rising = np.sort(numbers)
    return np.searchsorted(rising, edges, "left"), np.searchsorted(rising, edges, "right")


def _between(
    lows: np.ndarray, highs: np.ndarray, steps: np.ndarray, numbers: np.ndarray
) -> tuple[list[np.ndarray], ...]:
    """For each interval, every ``step``-th of the numbers within it, in rising order."""
    intervals = zip(lows, highs, steps, strict=True)
    return tuple([np.sort(numbers[(a < numbers) & (numbers < b)])[::step].copy()] for a, b, step in intervals)


@dataclass(frozen=True)
class _Least:
    """The least distinct numbers of some pieces, in rising order."""

    numbers: np.ndarray

    def __add__(self, other: "_Least") -> "_Least":
        # A stable sort merges two sorted runs in one sweep.
        return _least(np.sort(np.concatenate([self.numbers, other.numbers]), kind="stable"))


def _least(rising: np.ndarray) -> _Least:
    is_new = np.ones(len(rising), bool)
    is_new[1:] = rising[1:] > rising[:-1]
    return _Least(rising[is_new][:DISTINCT_A_PASS])


def _least_above(bound: float, numbers: np.ndarray) -> _Least:
    return _least(np.sort(numbers[numbers > bound]))


def distinct(pieces: Pieces[np.ndarray]) -> np.ndarray | None:
    """The distinct numbers in rising order, or None if there are `MOST_DISTINCT` or more."""
    found: list[np.ndarray] = []
    while sum(map(len, found)) < MOST_DISTINCT:
        found.append(pieces.total(partial(_least_above, found[-1][-1] if found else -np.inf)).numbers)
        if len(found[-1]) < DISTINCT_A_PASS:
            return np.concatenate(found)
    return None
