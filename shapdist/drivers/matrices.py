"""Algebra on symmetric matrices that may be singular, and on blocks of rows that may be sparse."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg, sparse

# A dense or a sparse array of some rows.
Block = Any
# A column adds nothing where the earlier ones leave less than this share of its sum of squares.
ALIAS_TOLERANCE = 1e-11
_BLOCK_CELLS, _LEAST_ROWS = 2**19, 1024


def row_blocks(rows: int, cells_a_row: int) -> Iterator[slice]:
    step = max(_BLOCK_CELLS // cells_a_row, _LEAST_ROWS)
    return (slice(start, start + step) for start in range(0, rows, step))


def dense(block: Block) -> np.ndarray:
    return block.toarray() if sparse.issparse(block) else block


def scaled(block: Block, factors: np.ndarray) -> Block:
    """Each row times its factor."""
    return sparse.diags_array(factors) @ block if sparse.issparse(block) else block * factors[:, None]


def independent(matrix: np.ndarray, tolerance: float = ALIAS_TOLERANCE) -> np.ndarray:
    """Which columns of a matrix of cross products add to the earlier ones."""
    kept = matrix.diagonal() > 0
    roots = np.sqrt(matrix.diagonal()[kept])
    kept[kept] = _independent(matrix[np.ix_(kept, kept)] / roots / roots[:, None], tolerance)
    return kept


def _independent(matrix: np.ndarray, tolerance: float) -> np.ndarray:
    # LAPACK's pivoting would choose which of two equal columns to keep; here the earlier one stays.
    if len(matrix) < 2:
        return matrix.diagonal() > tolerance
    root, failed = linalg.lapack.dpotrf(matrix, lower=True)
    if not failed and root.diagonal().min() ** 2 > tolerance:
        return np.ones(len(matrix), bool)
    half = len(matrix) // 2
    first, rest = _independent(matrix[:half, :half], tolerance), matrix[half:, half:]
    if len(kept := np.flatnonzero(first)):
        root = np.linalg.cholesky(matrix[np.ix_(kept, kept)])
        shared = linalg.solve_triangular(root, matrix[kept, half:], lower=True)
        rest = rest - shared.T @ shared
    return np.concatenate([first, _independent(rest, tolerance)])


def inverse_on(matrix: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The inverse of the kept rows and columns, with 0 in the others: a generalised inverse."""
    inverse, cells = np.zeros_like(matrix), np.ix_(kept, kept)
    if kept.any():
        inverse[cells] = linalg.cho_solve(linalg.cho_factor(matrix[cells]), np.eye(int(kept.sum())))
    return inverse


def wald(values: np.ndarray, covariance: np.ndarray) -> float:
    """b' V^-1 b; NaN where V is singular, as with fewer clusters than coefficients."""
    if not (len(values) and np.isfinite(covariance).all() and (kept := independent(covariance)).all()):
        return np.nan
    return float(values @ inverse_on(covariance, kept) @ values)
