"""A Cholesky factor that leaves out the columns which earlier ones span."""

import numpy as np
from scipy import linalg


def cholesky_in_order(matrix: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The columns whose pivots are above the tolerance, and their factor.

    LAPACK's pivoting would choose which of two equal columns to keep; here the earlier one stays.
    """
    if len(matrix) < 2:
        kept = matrix.diagonal() > tolerance
        return kept, np.sqrt(matrix[np.ix_(kept, kept)])
    root, failed = linalg.lapack.dpotrf(matrix, lower=True)
    if not failed and root.diagonal().min() ** 2 > tolerance:
        return np.ones(len(matrix), bool), root
    half = len(matrix) // 2
    first, upper = cholesky_in_order(matrix[:half, :half], tolerance)
    shared = linalg.solve_triangular(upper, matrix[:half, half:][first], lower=True)
    second, lower = cholesky_in_order(matrix[half:, half:] - shared.T @ shared, tolerance)
    root = np.block([[upper, np.zeros((len(upper), len(lower)))], [shared.T[second], lower]])
    return np.concatenate([first, second]), root
