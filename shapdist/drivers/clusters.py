"""Clustered errors that hold with few or unequal clusters.

A cluster's residuals are too small by its leverage, since it pulls the fit towards itself. The CR2 estimator
of Bell and McCaffrey undoes that. Its degrees of freedom are Satterthwaite's for one contrast, and
those of an approximate Hotelling's T-squared for several.

All is computed in whitened coordinates, where the information of all rows is the identity. A cluster's own
information is then Y'Y, for orthogonal rows Y whose squared lengths are the cluster's leverages.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from shapdist.chunks import chunks
from shapdist.drivers.matrices import Block, dense, row_blocks
from shapdist.drivers.rows import Rows

# A leverage this close to 1 is a direction that one cluster settles alone, such as its own fixed effect.
_SATURATED = 1 - 1e-7
# A contrast has no clustered error where such directions hold more of its variance than this.
_MOST_SATURATED = 0.05
# The degrees of freedom depend on the largest leverages alone, so only so many directions are kept.
_MOST_DIRECTIONS = 4096
# They depend still less on how two clusters' residuals covary, which is reckoned for so many.
_MOST_PAIRED, _MOST_PAIRED_COLUMNS = 100, 1500
_BATCH_CELLS = 2**21


@dataclass(frozen=True)
class SandwichRows:
    """The functions of a model's rows that a sandwich estimator needs.

    Attributes
    ----------
    scores : from some rows to each one's score (the gradient of its loss) in each coefficient.
    roots : from some rows to R such that R'R is their information.
    predictors : the number of linear predictors, which is the number of rows of R for each row of the data.
    whitening : W such that WW' is the inverse information.
    inflation : what stands in, under CR2, for the leverage of absorbed factors that cross the clusters.
    """

    scores: Callable[[Rows], Block]
    roots: Callable[[Rows], Block]
    predictors: int
    whitening: np.ndarray
    inflation: float = 1.0


@dataclass(frozen=True)
class Leverages:
    """The largest eigenvalues of the clusters' whitened information, which are their leverages.

    Attributes
    ----------
    directions : (leverages, coefficients); each one's eigenvector, scaled to that squared length.
    values : the leverages.
    clusters : the cluster that each belongs to.
    """

    directions: np.ndarray
    values: np.ndarray
    clusters: np.ndarray

    def joined(self, other: Self) -> Self:
        """The largest leverages of both sets."""
        arrays = [
            np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)
        ]
        kept = np.argsort(-arrays[1], kind="stable")[: max(_MOST_DIRECTIONS, 2 * self.directions.shape[1])]
        return type(self)(*(array[kept] for array in arrays))

    def degrees_of_freedom(self, contrasts: np.ndarray) -> float:
        """Satterthwaite's degrees of freedom for a joint test of q whitened contrasts, (coefficients, q).

        They are NaN where the contrasts have no clustered error, since single clusters settle them.
        """
        q = contrasts.shape[1]
        loadings = self.directions @ np.linalg.qr(contrasts)[0]
        free = self.values < _SATURATED
        if not free.all() and np.linalg.norm(loadings[~free], 2) ** 2 > _MOST_SATURATED:
            return np.nan
        loadings[~free] = 0.0
        codes = np.unique(self.clusters, return_inverse=True)[1]
        shares = np.bincount(codes, np.square(loadings).sum(axis=1))
        # Each cluster with itself: the square of a trace, and the trace of a square.
        variance = float(shares @ shares)
        if q == 1:
            variance *= 2
        else:
            blocks = (loadings[codes == code] for code in range(len(shares)))
            variance += sum(np.square(own @ own.T).sum() for own in blocks)
        paired = np.argsort(-shares)[: min(_MOST_PAIRED, _MOST_PAIRED_COLUMNS // q)]
        adjusted = loadings / np.sqrt(np.where(free, 1 - self.values, 1.0))[:, None]
        variance += self._cross_terms(adjusted, codes, paired)
        return q * (q + 1) / variance if variance > 0 else np.inf

    def _cross_terms(self, adjusted: np.ndarray, codes: np.ndarray, paired: np.ndarray) -> float:
        """What the pairs among the clusters ``paired`` add to the variance of the estimated covariance."""
        count, q = len(paired), adjusted.shape[1]
        if count < 2:
            return 0.0
        place = np.full(codes.max() + 1, -1)
        place[paired] = np.arange(count)
        rows = np.flatnonzero(place[codes] >= 0)
        cells = (place[codes[rows], None] * q + np.arange(q)).ravel(), np.repeat(rows, q)
        sums = sparse.csr_array((adjusted[rows].ravel(), cells), (count * q, len(codes))) @ self.directions
        blocks = (sums @ sums.T).reshape(count, q, count, q)
        terms = np.einsum("gshs->gh", blocks) ** 2 + np.einsum("gsht,gths->gh", blocks, blocks)
        return float(terms.sum() - terms.trace())


def _batches(clusters: np.ndarray, cells_a_row: int) -> Iterator[np.ndarray]:
    """The rows' positions, in batches of clusters of equal size. Each is (clusters, rows in a cluster)."""
    order, sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        firsts = starts[sizes == size]
        for some in chunks(len(firsts), max(_BATCH_CELLS // (int(size) * cells_a_row), 1)):
            yield order[firsts[some, None] + np.arange(size)]


def _whitened(model: SandwichRows, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's summed score, and a root of its information that has no more rows than columns."""
    count, rank = len(rows), model.whitening.shape[1]
    scores, roots = np.zeros((count, rank)), np.empty((count, 0, rank))
    for some in row_blocks(rows.shape[1], rank * model.predictors):
        flat = rows[:, some].ravel()
        summing = sparse.kron(sparse.eye_array(count), np.ones((1, len(flat) // count)), format="csr")
        scores += dense(summing @ model.scores(flat)) @ model.whitening
        roots = np.concatenate(
            [roots, (model.roots(flat) @ model.whitening).reshape(count, -1, rank)], axis=1
        )
        if roots.shape[1] > rank:
            roots = np.asarray(np.linalg.qr(roots, mode="r"))
    return scores, roots


def corrected_covariance(model: SandwichRows, clusters: np.ndarray) -> tuple[np.ndarray, Leverages]:
    """The coefficients' CR2 covariance, and the leverages that its degrees of freedom are found from."""
    size, rank = model.whitening.shape
    meat = np.zeros((rank, rank))
    largest = Leverages(np.empty((0, rank)), np.empty(0), np.empty(0, clusters.dtype))
    for rows in _batches(clusters, size * model.predictors):
        scores, roots = _whitened(model, rows)
        values, eigenvectors = np.linalg.eigh(roots @ roots.mT)
        directions = eigenvectors.mT @ roots
        # (I - Y'Y)^(-1/2) is I + Y'DY, with D as below. A saturated direction has no residual: it is dropped.
        left = np.sqrt(np.maximum(1 - values, 1 - _SATURATED))
        factors = np.where(values < _SATURATED, 1 / (left * (1 + left)), -1.0)
        scores += np.einsum("gr,grk->gk", factors * np.einsum("grk,gk->gr", directions, scores), directions)
        meat += scores.T @ scores
        codes, kept = np.broadcast_to(clusters[rows[:, :1]], values.shape), values > 1e-9
        largest = largest.joined(Leverages(directions[kept], values[kept], codes[kept]))
    return model.whitening @ meat @ model.whitening.T, largest
