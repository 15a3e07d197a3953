"""The status that is stored with each subset's deviance."""

import numpy as np

from shapdist.model.interface import Convergence, Parameters, SubsetFits

# A status is stored as its position here.
STATUSES = ("ok", "aliased", "separated", "boundary")


class Statuses:
    """Tells the statuses of one model's subsets.

    Attributes
    ----------
    is_regular : no column is aliased and no coefficient is infinite, so ranks need not be looked at.
    has_shrunk : the model has a credibility term.
    """

    def __init__(self, parameters: Parameters, players: int, rank: int) -> None:
        """``rank`` is the full model's."""
        sets = parameters.player_sets

        def by_set(flags: np.ndarray) -> np.ndarray:
            return np.bincount(parameters.player_set, flags, len(sets))

        self._needed = np.zeros((players, len(sets)))
        for index, needed in enumerate(sets):
            self._needed[list(needed), index] = 1
        # An interaction has a column for every cell, so some of its own are always redundant.
        redundant = by_set(parameters.is_aliased) * [len(needed) > 1 for needed in sets]
        self._infinite = by_set(parameters.is_infinite)
        self._columns = by_set(parameters.is_estimated & ~parameters.is_shrunk) + self._infinite - redundant
        self._shrunk = by_set(parameters.is_estimated & parameters.is_shrunk)
        self.is_regular = self._columns.sum() <= rank and not self._infinite.any()
        self.has_shrunk = bool(self._shrunk.any())

    def _has_sets(self, members: np.ndarray) -> np.ndarray:
        return members @ self._needed == self._needed.sum(axis=0)

    def ranks(self, members: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """From the numbers of subsets' independent columns to their ranks, which lack the penalised ones."""
        return columns - (self._has_sets(members) @ self._shrunk).astype(columns.dtype)

    def of_ranks(self, members: np.ndarray, rank: np.ndarray) -> np.ndarray:
        """The statuses of subsets that converged, from their players and their ranks."""
        status = np.zeros(len(rank), np.int8)
        if not self.is_regular:
            has_set = self._has_sets(members)
            status[rank < has_set @ self._columns] = STATUSES.index("aliased")
            status[has_set @ self._infinite > 0] = STATUSES.index("separated")
        return status

    def of(self, fits: SubsetFits) -> np.ndarray:
        status = self.of_ranks(fits.members, fits.rank)
        status[fits.status == Convergence.DIVERGED] = STATUSES.index("separated")
        status[fits.status == Convergence.AT_EDGE] = STATUSES.index("boundary")
        return status
