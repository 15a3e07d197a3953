"""The best subset of each size, where there are too many subsets to try them all."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from shapdist.attribution.overlaps import NearbyValues

# From subsets, (subsets, players), to their values.
Values = Callable[[np.ndarray], np.ndarray]
# The subsets of each size that a search by swaps hands on.
_FINALISTS = 3
_BRANCHES_AT_ONCE = 512


def _swapped(values_near: NearbyValues, base: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Swap one player for another while that helps. Returns the subset and its best rivals, with values."""
    single = np.eye(len(base), dtype=bool)
    while True:
        swaps = (single[base][:, None] | single[~base]).reshape(-1, len(base))
        members = np.concatenate([base[None], base ^ swaps])
        values = values_near(base, members)
        if values.max() <= values[0] + tolerance:
            kept = np.argsort(-values, kind="stable")[:_FINALISTS]
            return members[kept], values[kept]
        base = members[values.argmax()]


def finalists(values_near: NearbyValues, players: int, tolerance: float) -> np.ndarray:
    """A few subsets of each size that no swap improves, from forward selection and backward elimination."""
    single, found = np.eye(players, dtype=bool), []
    for is_backward in (False, True):
        base = np.full(players, is_backward)
        for _ in range(players - 1):
            members = base ^ single[base == is_backward]
            members, _ = _swapped(values_near, members[values_near(base, members).argmax()], tolerance)
            base = members[0]
            found.append(members)
    return np.unique(np.concatenate([*found, np.ones((1, players), bool)]), axis=0)


class Leaders:
    """The best subset of each size among those that were tried. Arrays are by size, from 0.

    Attributes
    ----------
    proven : whether no subset of that size can be better.
    tried : how many subsets were evaluated.
    """

    def __init__(self, values_of: Values, players: int, tolerance: float) -> None:
        self._values_of, self._players, self._tolerance = values_of, players, tolerance
        self.members, self.values = np.zeros((players + 1, players), bool), np.full(players + 1, -np.inf)
        self.proven, self.tried = np.isin(np.arange(players + 1), [0, players]), 0

    def enter(self, members: np.ndarray) -> np.ndarray:
        """Try these subsets, and return their values."""
        values, sizes = self._values_of(members), members.sum(axis=1)
        self.tried += len(members)
        for index in np.flatnonzero(values > self.values[sizes]):
            if values[index] > self.values[sizes[index]]:
                self.members[sizes[index]], self.values[sizes[index]] = members[index], values[index]
        return values

    def try_all_of_the_rare_sizes(self, budget: int) -> None:
        """Try every subset of the smallest and the largest sizes, as far as the budget of subsets goes."""
        players = self._players
        for size in sorted(range(1, players), key=lambda size: math.comb(players, size)):
            if math.comb(players, size) > max(budget, players):
                return
            chosen = np.array(list(combinations(range(players), size)))
            members = np.zeros((len(chosen), players), bool)
            np.put_along_axis(members, chosen, True, axis=1)
            self.enter(members)
            self.proven[size], budget = True, budget - len(members)

    def _open_sizes(self, members: np.ndarray, fixed: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The sizes at which each branch may still hold a better subset, as (branches, sizes)."""
        sizes, largest = np.arange(self._players + 1), members.sum(axis=1)[:, None]
        is_reached = (sizes < largest) & (sizes >= largest - (self._players - fixed)[:, None])
        return is_reached & ~self.proven & (bounds[:, None] > self.values + self._tolerance)

    def branch_and_bound(self, budget: int) -> None:
        """Prove what about so many more subsets can prove, in a game where no player lowers the value.

        A branch is a subset whose first ``fixed`` players are decided, and its value bounds all that are
        left after dropping later ones. The players that are missed most come first (Furnival and Wilson).
        """
        members = ~np.eye(self._players, dtype=bool)
        bounds = self.enter(members)
        order, budget = np.argsort(bounds, kind="stable"), budget + self.tried
        members, fixed, bounds = members[order], np.arange(1, self._players + 1), bounds[order]
        while True:
            is_open = self._open_sizes(members, fixed, bounds)
            if not is_open.any() or self.tried >= budget:
                self.proven[:] = ~is_open.any(axis=0)
                return
            kept = np.flatnonzero(is_open.any(axis=1))
            kept = kept[np.argsort(-bounds[kept], kind="stable")]
            room = min(_BRANCHES_AT_ONCE, budget - self.tried)
            split, kept = np.split(kept, [np.searchsorted(np.cumsum(self._players - fixed[kept]), room) + 1])
            parents, places = np.nonzero(np.arange(self._players) >= fixed[split, None])
            children = members[split[parents]]
            children[np.arange(len(children)), order[places]] = False
            members = np.concatenate([members[kept], children])
            fixed = np.concatenate([fixed[kept], places + 1])
            bounds = np.concatenate([bounds[kept], self.enter(children)])
