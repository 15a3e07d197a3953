"""Algebra on symmetric matrices that may be singular, and on blocks of rows that may be sparse."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg, sparse

from shapdist.cholesky import cholesky_in_order
from shapdist.chunks import chunks

# A dense or a sparse array of some rows.
Block = Any
# A column adds nothing where the earlier ones leave less than this share of its sum of squares.
ALIAS_TOLERANCE = 1e-11
_BLOCK_CELLS, _LEAST_ROWS = 2**19, 1024


def row_blocks(rows: int, cells_a_row: int) -> Iterator[slice]:
    """Slices that cut so many rows into blocks of a few megabytes."""
    return chunks(rows, max(_BLOCK_CELLS // cells_a_row, _LEAST_ROWS))


def dense(block: Block) -> np.ndarray:
    return block.toarray() if sparse.issparse(block) else block


def scaled(block: Block, factors: np.ndarray) -> Block:
    """Each row times its factor."""
    return sparse.diags_array(factors) @ block if sparse.issparse(block) else block * factors[:, None]


def independent(matrix: np.ndarray, tolerance: float = ALIAS_TOLERANCE) -> tuple[np.ndarray, np.ndarray]:
    """Which columns of a Gram matrix are independent of the earlier ones, and their Cholesky factor."""
    kept = matrix.diagonal() > 0
    sizes = np.sqrt(matrix.diagonal()[kept])
    among, root = cholesky_in_order(matrix[np.ix_(kept, kept)] / sizes / sizes[:, None], tolerance)
    kept[kept] = among
    return kept, root * sizes[among, None]


def inverted(matrix: np.ndarray, tolerance: float = ALIAS_TOLERANCE) -> tuple[np.ndarray, np.ndarray]:
    """Which columns are independent, and a generalised inverse: theirs, with 0 in the other columns."""
    (kept, root), inverse = independent(matrix, tolerance), np.zeros_like(matrix)
    inverse[np.ix_(kept, kept)] = linalg.cho_solve((root, True), np.eye(len(root)))
    return kept, inverse


def wald(values: np.ndarray, covariance: np.ndarray) -> float:
    """The Wald statistic b' V^-1 b. It is NaN where V is singular, as with too few clusters."""
    if not (len(values) and np.isfinite(covariance).all()):
        return np.nan
    kept, inverse = inverted(covariance)
    return float(values @ inverse @ values) if kept.all() else np.nan
