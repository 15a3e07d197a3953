"""Subsets' deviances from a Gram matrix, by the sweep operator and without a pass over the rows.

That is exact for a linear model. For any other it is the quadratic approximation around the full fit, which
serves sampled orderings as a control variate.
"""

import math
from collections.abc import Sequence

import numpy as np

from shapdist.attribution.shapley import members_of
from shapdist.chunks import chunks
from shapdist.kernel.quadratic import Quadratic
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.fitter import Columns, Cost, Fitter
from shapdist.model.statuses import STATUSES, Statuses
from shapdist.model.subsets import Listed, Orderings, Subsets, Subtree

# Past this many columns, a dense matrix costs more than the walk, which knows the largest factor is diagonal.
_MOST_COLUMNS = 400
# As a control variate it serves up to this many, where its ordering costs at most this part of a real one.
_MOST_CONTROL_COLUMNS, _CONTROL_COST = 2000, 1 / 2
_MOST_FREE = 22


def _elimination_seconds(columns: int) -> float:
    return 6e-11 * columns**3


def _approximation_seconds(columns: int, statuses: Statuses | None) -> float:
    """The cost of an ordering as a control variate. Only a regular matrix is factored in blocks."""
    in_blocks = 1e-8 * columns**2 if statuses and statuses.is_regular else math.inf
    return 2e-6 + min(_elimination_seconds(columns), in_blocks)


class GramFitter:
    """A `Fitter` on the cross products of the response, which comes first, and the columns.

    Attributes
    ----------
    approximation_seconds : the rough cost of one ordering as a control variate.
    """

    def __init__(
        self,
        matrix: np.ndarray,
        column_players: Sequence[Sequence[int]],
        players: int,
        statuses: Statuses | None = None,
    ) -> None:
        """``column_players`` lists the players that each column needs. Without ``statuses``, a subset is
        aliased wherever its rank is less than its number of columns.
        """
        self._quadratic, self._statuses = Quadratic.of(matrix, column_players, players), statuses
        widths = self._quadratic.required.sum(axis=0)
        # The widest players are eliminated least often.
        self.order: list[int] = np.argsort(widths, kind="stable").tolist()
        sizes = 1 + np.cumsum(widths[self.order])
        operations = (widths[self.order] * sizes**2) @ 0.5 ** np.arange(1, players + 1)
        eliminations = _elimination_seconds(len(matrix))
        self.cost = Cost(1e-9 * float(6 + 0.2 * operations), 2e-8 * players**2 + eliminations, _MOST_FREE)
        self.approximation_seconds = _approximation_seconds(len(matrix), statuses)

    @property
    def is_well_conditioned(self) -> bool:
        return self._quadratic.is_well_conditioned

    def deviances(self, orderings: Orderings) -> np.ndarray:
        """Those of the orderings' subsets, as precise as a control variate needs to be."""
        return self._quadratic.chains(orderings.positions, is_rough=True)[0].reshape(-1)

    def evaluate(self, subsets: Subsets) -> Columns:
        if isinstance(subsets, Subtree):
            return self._subtree(subsets)
        if isinstance(subsets, Listed):
            # A subset is the start of an ordering that puts its players first.
            positions = np.argsort(~subsets.members, axis=1, kind="stable").argsort(axis=1)
            wanted = np.arange(len(positions)), subsets.members.sum(axis=1)
            deviance, rank = (values[wanted] for values in self._quadratic.chains(positions))
        else:
            deviance, rank = (values.reshape(-1) for values in self._quadratic.chains(subsets.positions))
        if self._statuses and self._statuses.has_shrunk:
            rank = self._statuses.ranks(subsets.members, rank)
        return {"deviance": deviance, "rank": rank, "status": self._status(subsets.members, rank)}

    def _subtree(self, subtree: Subtree) -> Columns:
        masks, deviance, rank = self._quadratic.subtree(subtree.order, subtree.free, subtree.root)
        status = np.zeros(len(masks), np.int8)
        if self._statuses and self._statuses.has_shrunk:
            # A credibility term is in no interaction, so each player takes off a number of its own.
            alone = np.eye(len(self.order) + 1, len(self.order), dtype=bool)
            *changes, base = self._statuses.ranks(alone, np.zeros(len(alone), rank.dtype))
            rank += base
            for player in np.flatnonzero(changes != base):
                rank += (masks >> player & 1).astype(rank.dtype) * (changes[player] - base)
        if not (self._statuses and self._statuses.is_regular):
            for some in chunks(len(masks), 2**14):
                status[some] = self._status(members_of(masks[some], len(self.order)), rank[some])
        return {"mask": masks, "deviance": deviance, "rank": rank, "status": status}

    def _status(self, members: np.ndarray, rank: np.ndarray) -> np.ndarray:
        if self._statuses:
            return self._statuses.of_ranks(members, rank)
        required = self._quadratic.required[1:]
        columns = members @ required.sum(axis=0) + (~required.any(axis=1)).sum()
        return np.where(rank < columns, STATUSES.index("aliased"), STATUSES.index("ok")).astype(np.int8)


def has_approximation(fitter: Fitter) -> bool:
    """Whether its deviances are in sample, need passes over the rows, and have few enough columns."""
    return (
        isinstance(fitter, CompiledGlm) and not fitter.is_sparse and len(fitter.coefficients) <= _MOST_COLUMNS
    )


def has_control_variate(fitter: Fitter) -> bool:
    """Whether the quadratic approximation is cheap enough, beside the fits, to serve sampled orderings."""
    if not isinstance(fitter, CompiledGlm) or fitter.is_sparse:
        return False
    columns = len(fitter.coefficients)
    is_cheap = (
        _approximation_seconds(columns, fitter.statuses) <= _CONTROL_COST * fitter.cost.ordering_seconds
    )
    return has_approximation(fitter) or (is_cheap and columns <= _MOST_CONTROL_COLUMNS)


def approximation_of(glm: CompiledGlm) -> GramFitter:
    return GramFitter(*glm.working_gram(), glm.players, glm.statuses)


def fastest_fitter(glm: CompiledGlm) -> Fitter:
    """The Gram matrix where that gives the deviances in full precision, and else the model itself."""
    if glm.model.is_linear and has_approximation(glm):
        fitter = approximation_of(glm)
        if fitter.is_well_conditioned:
            return fitter
    return glm
