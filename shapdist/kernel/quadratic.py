"""Games whose deviance is quadratic in the coefficients, which need no pass over the rows.

A linear model's is exactly so, and any other's is nearly so around its full fit. A subset's deviance is what
is left of the response's cell in the Gram matrix once the sweep operator has eliminated its columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shapdist.jit.decorators import inner
from shapdist.kernel.compiling import entry_point
from shapdist.kernel.lanes import Pointer, doubles, shift

# With the columns scaled to 1, a pivot under this is an aliased column,
_ALIASED = 1e-11
# and an eigenvalue between that and this would cost the deviances their eighth digit.
_WELL_CONDITIONED = 1e-6
_SHORT_ROWS = 5
# From so many columns LAPACK's blocks are faster than one elimination after another.
_BLOCKED_COLUMNS = 200


@inner
def _eliminate(source: Pointer, target: Pointer, column: int) -> int:
    """Take a packed matrix's last column out of the earlier ones, and return its share of the rank."""
    row = shift(source, column * (column + 1) // 2)
    counts = row[column] > _ALIASED
    inverse, cell = 1.0 / row[column] if counts else 0.0, 0
    if column <= _SHORT_ROWS:
        # Most eliminations are this small. With bounds that are constants, the loops are written out.
        for i in range(_SHORT_ROWS):
            for j in range(_SHORT_ROWS):
                if j <= i < column:
                    cell = i * (i + 1) // 2 + j
                    target[cell] = source[cell] - row[i] * inverse * row[j]
        return counts
    for i in range(column):
        ratio = row[i] * inverse
        for j in range(i + 1):
            target[cell + j] = source[cell + j] - ratio * row[j]
        cell += i + 1
    return counts


@entry_point
def _subtree(
    stack: np.ndarray,
    needs: np.ndarray,
    ends: np.ndarray,
    bits: np.ndarray,
    path: np.ndarray,
    masks: np.ndarray,
    deviances: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """Count the free players' subsets up. Each adds a player to one whose matrix is on the stack.

    Columns ``ends[j]`` to ``ends[j + 1]`` are decided with free player j; those from ``ends[-2]`` on, at the
    root. ``path`` holds each depth's mask, rank and the depth whose matrix stands for it.
    """
    size, level, depth = stack.shape[1], len(bits) - 1, 0
    for index in range(len(masks)):
        mask, rank, held = path[depth, 0] | bits[level], path[depth, 1], path[depth, 2]
        depth += 1
        for column in range(ends[level + 1] - 1, ends[level] - 1, -1):
            if needs[column] & mask == needs[column]:
                rank += _eliminate(
                    shift(doubles(stack), held * size), shift(doubles(stack), depth * size), column
                )
                held = depth
        path[depth, 0], path[depth, 1], path[depth, 2] = mask, rank, held
        masks[index], deviances[index], ranks[index] = mask, stack[held, 0], rank
        level = 0
        while index >> level & 1:
            level += 1
        depth -= level


@entry_point
def _chains(
    matrix: np.ndarray, work: np.ndarray, columns: np.ndarray, deviances: np.ndarray, ranks: np.ndarray
) -> None:
    """For each row of ``columns``, the response and then an order, eliminate from the last to the first."""
    count = columns.shape[1]
    for chain in range(len(columns)):
        cell = rank = 0
        for i in range(count):
            for j in range(i + 1):
                work[cell + j] = matrix[columns[chain, i], columns[chain, j]]
            cell += i + 1
        for done in range(count):
            deviances[chain, done], ranks[chain, done] = work[0], rank
            if done < count - 1:
                rank += _eliminate(doubles(work), doubles(work), count - 1 - done)


def _eliminated(matrix: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first cell and the rank after each of the eliminations of `_chains`."""
    deviances, ranks = np.empty(columns.shape), np.empty(columns.shape, np.int16)
    work = np.empty(columns.shape[1] * (columns.shape[1] + 1) // 2)
    _chains(matrix, work, np.ascontiguousarray(columns, np.int64), deviances, ranks)
    return deviances, ranks


def _first_cells(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The first cell after each of the eliminations of `_chains`, where no column is nearly aliased."""
    if columns.shape[1] < _BLOCKED_COLUMNS:
        return _eliminated(matrix, columns)[0]
    falls = np.zeros(columns.shape)
    for fall, order in zip(falls, columns[:, ::-1], strict=True):
        ordered = matrix[order].take(order, axis=1)
        # The factor's last row is wanted, and not its last pivot, which may be negative.
        ordered[-1, -1] = np.finfo(float).max
        fall[1:] = np.square(np.linalg.cholesky(ordered)[-1, :-1]).cumsum()
    return matrix[0, 0] - falls


@dataclass(frozen=True)
class Quadratic:
    """Cross products of the response (first) and the columns (scaled to 1), and each column's players."""

    matrix: np.ndarray
    required: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, player_sets: Sequence[Sequence[int]], players: int) -> Self:
        """``player_sets`` lists, for each column after the response, the players that bring it in."""
        lengths = np.sqrt(np.abs(matrix.diagonal()))
        lengths[0] = 1
        lengths[lengths == 0] = 1
        required = np.zeros((len(matrix), players), bool)
        for column, player_set in enumerate(player_sets, 1):
            required[column, list(player_set)] = True
        return cls(matrix / lengths / lengths[:, None], required)

    @property
    def is_well_conditioned(self) -> bool:
        """Whether every subset's matrix is either exactly singular or far from it."""
        values, vectors = np.linalg.eigh(self.matrix[1:, 1:])
        is_null = values < _ALIASED / 100
        # A column with a slight part in an exact relation leaves a nearly exact one when it is left out.
        parts = np.square(vectors[:, is_null]).sum(axis=1)
        slight = np.concatenate([values[~is_null], parts[parts > _ALIASED**2]])
        return not np.any(slight < _WELL_CONDITIONED)

    def subtree(
        self, order: Sequence[int], free: int, root: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The masks, deviances and ranks of the first ``free`` players' subsets, with those of ``root``."""
        position = np.minimum(np.argsort(order), free)
        levels = np.where(self.required, position, free).min(axis=1)
        levels[0] = -1
        columns = np.argsort(levels, kind="stable")
        stack = np.empty((free + 2, len(columns) * (len(columns) + 1) // 2))
        stack[0] = self.matrix[columns[:, None], columns][np.tri(len(columns), dtype=bool)]
        masks, deviances, ranks = (
            np.empty(1 << free, np.int32),
            np.empty(1 << free),
            np.empty(1 << free, np.int16),
        )
        _subtree(
            stack,
            self.required[columns] @ (1 << np.arange(len(order), dtype=np.int64)),
            np.searchsorted(levels[columns], np.arange(free + 2)).astype(np.int64),
            np.array([*(1 << player for player in order[:free]), root], np.int64),
            np.zeros((free + 3, 3), np.int64),
            masks,
            deviances,
            ranks,
        )
        return masks, np.maximum(deviances, 0, out=deviances), ranks

    @cached_property
    def _inverse(self) -> np.ndarray | None:
        """The like matrix of the coefficients and their covariance; None where columns are nearly aliased.

        Eliminating some of its columns takes off its first cell what the deviance rises by without them.
        """
        values, vectors = np.linalg.eigh(self.matrix[1:, 1:])
        if values[0] < _WELL_CONDITIONED:
            return None
        inverse = np.zeros(self.matrix.shape)
        inverse[1:, 1:] = vectors / values @ vectors.T
        inverse[0, 1:] = inverse[1:, 0] = inverse[1:, 1:] @ self.matrix[0, 1:]
        return inverse

    def _from_both_ends(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `_eliminated`, by adding half of the columns to none and dropping the others from all."""
        if self._inverse is None:
            return _eliminated(self.matrix, columns)
        half, count = (columns.shape[1] + 1) // 2, columns.shape[1]
        added = _first_cells(self.matrix, columns[:, np.r_[0, half:count]])
        dropped = _first_cells(self._inverse, columns[:, np.r_[0, half - 1 : 0 : -1]])
        full = self.matrix[0, 0] - self.matrix[0, 1:] @ self._inverse[0, 1:]
        deviances = np.concatenate([added[:, :-1], full - dropped[:, ::-1]], axis=1)
        return deviances, np.broadcast_to(np.arange(count, dtype=np.int16), columns.shape)

    def chains(self, positions: np.ndarray, is_rough: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The deviances and ranks of each ordering's first 0 to p players, from each player's position.

        Deviances that may be rough keep some five digits, and can take a quarter of the time.
        """
        count, players = positions.shape
        # A column enters with the last of its players.
        enters = np.zeros((count, len(self.matrix)), np.int64)
        for column, player_set in enumerate(self.required):
            if player_set.any():
                enters[:, column] = positions[:, player_set].max(axis=1) + 1
        enters[:, 0] = players + 1
        columns = np.argsort(-enters, kind="stable")
        deviances, ranks = self._from_both_ends(columns) if is_rough else _eliminated(self.matrix, columns)
        cells = enters + (players + 2) * np.arange(count)[:, None]
        done = (
            np.bincount(cells.ravel(), minlength=count * (players + 2))
            .reshape(count, -1)
            .cumsum(axis=1)[:, :-1]
        )
        return np.maximum(np.take_along_axis(deviances, done, 1), 0), np.take_along_axis(ranks, done, 1)
