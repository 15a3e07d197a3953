"""The combinations of some large factors' levels that have rows, as a graph.

A *cell* is one such combination. ``levels`` is (factors, cells), and numbers the levels of all factors in one
sequence. Two levels are linked where they share a cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from shapdist.kernel.compiling import entry_point
from shapdist.kernel.design import CoefficientBlock, RowTable


@dataclass(frozen=True)
class Cells:
    """``of_row`` holds each row's cell, and ``count`` is the number of levels, with or without rows."""

    levels: np.ndarray
    of_row: np.ndarray
    count: int

    @classmethod
    def of(cls, table: RowTable, blocks: Sequence[CoefficientBlock]) -> Self:
        of_row = table.columns[blocks[0].codes].astype(np.int64)
        for block in blocks[1:]:
            of_row = pd.factorize(of_row * block.width + table.columns[block.codes])[0]
        firsts = np.cumsum([0, *(block.width for block in blocks)])
        levels = np.empty((len(blocks), of_row.max() + 1), np.int32)
        for own, block, first in zip(levels, blocks, firsts, strict=False):
            own[of_row] = table.columns[block.codes] + first
        return cls(levels, of_row, int(firsts[-1]))


def links(tails: np.ndarray, heads: np.ndarray, count: int) -> sparse.csr_array:
    """The graph of ``count`` levels with those edges."""
    return sparse.csr_array((np.ones(len(tails)), (tails, heads)), (count, count))


@entry_point
def _peel(
    levels: np.ndarray, counts: np.ndarray, sums: np.ndarray, pivots: np.ndarray, cells: np.ndarray
) -> int:
    """``counts`` and ``sums`` are of each level's cells, so the sum of a lone cell is its position."""
    waiting = done = 0
    for level in range(len(counts)):
        if counts[level] == 1:
            pivots[waiting] = level
            waiting += 1
    for index in range(len(pivots)):
        if index < waiting and counts[pivots[index]] == 1:
            pivots[done], cells[done] = pivots[index], sums[pivots[index]]
            for factor in range(len(levels)):
                level = levels[factor, cells[done]]
                counts[level] -= 1
                sums[level] -= cells[done]
                if counts[level] == 1:
                    pivots[waiting] = level
                    waiting += 1
            done += 1
    return done


def peel(levels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Take away each cell that is the only one of some level, until none is. Return those levels and cells.

    Such a level can give its cell any value, so the cell adds 1 to the rank and binds no other level.
    """
    flat, positions = levels.reshape(-1), np.tile(np.arange(levels.shape[1]), len(levels))
    counts, sums = (np.bincount(flat, each, count).astype(np.int64) for each in (None, positions))
    pivots, cells = np.empty((2, count), np.int64)
    done = _peel(np.ascontiguousarray(levels), counts, sums, pivots, cells)
    return pivots[:done], cells[:done]
