"""The variance of sums and of coefficients under a survey's design, as R's survey package has it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from shapdist.data.design import Design, ReplicateWeights
from shapdist.drivers.matrices import Block, dense, row_blocks, scaled
from shapdist.drivers.regression import Regression
from shapdist.drivers.rows import Rows

Scores = Callable[[Rows], Block]
# A refit that moves a coefficient so many times as far as the scores foretell has met separation.
_MOST_BEYOND_LINEAR = 5


def summed_products(scores: Scores, size: int, groups: np.ndarray) -> np.ndarray:
    """The cross products of the rows' ``size`` scores, once these are summed by group."""
    order = np.argsort(groups, kind="stable")
    products, unfinished, latest = np.zeros((size, size)), np.zeros(size), -1
    for block in row_blocks(len(order), size):
        rows = order[block]
        codes = groups[rows].astype(np.int64)
        # Place 0 belongs to the group that the block before ended in.
        places = np.cumsum(np.diff(codes, prepend=latest) > 0)
        sums = dense(sparse.csr_array((np.ones(len(rows)), (places, np.arange(len(rows))))) @ scores(rows))
        sums[0] += unfinished
        products += sums[:-1].T @ sums[:-1]
        unfinished, latest = sums[-1], codes[-1]
    return products + np.outer(unfinished, unfinished)


def _contrasts(scores: Scores, size: int, design: ReplicateWeights) -> np.ndarray:
    """The contrasts of the scores' sums, as (scores, replicates)."""
    found = np.zeros((size, len(design.scales)))
    for rows in row_blocks(len(design.patterns), size + len(design.scales)):
        found += scores(rows).T @ design.contrasts(rows).astype(float)
    return found


def design_meat(scores: Scores, size: int, design: Design, clusters: np.ndarray | None) -> np.ndarray:
    """The covariance of the sums of the rows' ``size`` scores."""
    if isinstance(design, ReplicateWeights):
        contrasts = _contrasts(scores, size, design)
        return contrasts @ contrasts.T

    def products(factors: np.ndarray, groups: np.ndarray) -> np.ndarray:
        roots = np.sqrt(factors)
        return summed_products(lambda rows: scaled(scores(rows), roots[design.codes[rows]]), size, groups)

    # In a stratum of n units, n / (n - 1) times the squares of their sums about the mean of all n.
    units, n = design.of_units(clusters)[0], design.units
    return products(n / (n - 1), units) - products(1 / (n - 1), design.codes)


def refitted_covariance(fit: Regression, design: ReplicateWeights) -> np.ndarray:
    """The coefficients' covariance, from a fit under each replicate's weights.

    One Newton step stands in for a fit that cannot be had: where a weight is negative, or the replicate
    loses a level or separates the response.
    """
    moves = -fit.inverse @ _contrasts(fit.scores, fit.size, design)
    limits = _MOST_BEYOND_LINEAR * np.linalg.norm(moves, axis=1)
    backend = fit.full.backend
    # A Cox model's intercept is never identified.
    for index, scale in enumerate(design.scales if fit.identified[1:].all() else ()):
        factors = 1 + design.changes[design.patterns, index].astype(float)
        if factors.min() < -1e-6:
            continue
        refitted = backend.reweighted(backend.model.weights * np.where(factors > 1e-6, factors, 0.0))
        if refitted is None or (refitted.rank, refitted.status) != (backend.rank, backend.status):
            continue
        move = np.sqrt(scale) * (
            fit.coefficients_of(replace(fit.full, backend=refitted.refined())) - fit.beta
        )
        move *= fit.identified
        if (np.abs(move) <= limits).all():
            moves[:, index] = move
    return moves @ moves.T
