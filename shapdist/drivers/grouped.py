"""The clusters of rows in partitions, as a sandwich needs them: each one's score and its information.

A cluster's rows may lie in any partitions, so each partition sends its share of every cluster's sums. Very
many clusters are first joined into groups, which are independent of each other just as well.
"""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from scipy import linalg, sparse

from shapdist.drivers.clusters import SandwichRows
from shapdist.drivers.matrices import dense, row_blocks
from shapdist.drivers.regression import Regression
from shapdist.drivers.rows import Coding, Rows
from shapdist.errors import NeedsAllRows
from shapdist.model.fitted import FittedModel

# The numbers that a partition sends in one pass, and the passes that the groups' information may take.
_CELLS, _PASSES = 2**22, 16
_MOST_CORRECTED, _LEAST_JOINED = 2048, 100


@np.errstate(all="ignore")
def _scores(coding: Coding, group_of: np.ndarray, count: int, piece: FittedModel) -> np.ndarray:
    groups, sums = group_of[piece.part.sample.cluster], np.zeros((count, coding.size))
    for rows in row_blocks(
        len(groups), coding.size if piece.part.model.classes else coding.columns.cells_a_row
    ):
        own = groups[rows]
        adding = sparse.csr_array((np.ones(len(own)), (own, np.arange(len(own)))), (count, len(own)))
        sums += dense(adding @ coding.scores(piece, rows))
    return sums


@np.errstate(all="ignore")
def _information(coding: Coding, group_of: np.ndarray, wanted: range, piece: FittedModel) -> np.ndarray:
    groups = group_of[piece.part.sample.cluster]
    order, sums = np.argsort(groups, kind="stable"), np.zeros((len(wanted), coding.size, coding.size))
    ends = np.searchsorted(groups[order], np.arange(wanted.start, wanted.stop + 1))
    for matrix, start, end in zip(sums, ends[:-1], ends[1:], strict=True):
        for rows in row_blocks(end - start, coding.size * piece.part.model.predictor_count):
            roots = coding.information_roots(piece, order[start:end][rows])
            matrix += dense(roots.T @ roots)
    return sums


def _group_count(clusters: int, size: int, uses_cr2: bool) -> int:
    count = min(clusters, _CELLS // size)
    if uses_cr2:
        count = min(count, _MOST_CORRECTED, _CELLS // size**2 * _PASSES)
    if count < min(clusters, _LEAST_JOINED):
        raise NeedsAllRows(
            f"cluster: the corrected errors of {size:,} coefficients need all rows in memory at once, and "
            "these are read in partitions. Merge levels, or set robust_se: hc1."
        )
    return count


def grouped_rows(
    fits: Sequence[Regression], whitening: np.ndarray, sizes: np.ndarray, uses_cr2: bool
) -> tuple[SandwichRows, np.ndarray]:
    """A row for each group of clusters, and each one's code. The fits' coefficients follow each other.

    ``sizes`` has the number of rows in each cluster.
    """
    size = sum(fit.size for fit in fits)
    count = _group_count(int(np.count_nonzero(sizes)), size, uses_cr2)
    group_of, step = (np.cumsum(sizes > 0) - 1) % count, max(_CELLS // size**2, 1)
    scores = np.hstack([fit.pieces.total(partial(_scores, fit.coding, group_of, count)) for fit in fits])

    @lru_cache(maxsize=1)
    def information(block: int) -> list[np.ndarray]:
        wanted = range(block * step, min((block + 1) * step, count))
        return [fit.pieces.total(partial(_information, fit.coding, group_of, wanted)) for fit in fits]

    def root(group: int) -> np.ndarray:
        values, vectors = np.linalg.eigh(
            linalg.block_diag(*(own[group % step] for own in information(group // step)))
        )
        return np.sqrt(values.clip(0))[:, None] * vectors.T

    def roots(rows: Rows) -> np.ndarray:
        return np.concatenate([root(group) for group in np.arange(count)[rows]])

    return SandwichRows(scores.__getitem__, roots, size, whitening), np.arange(count)
