"""A fit's residuals by the levels of credibility terms, and what they say of the noise within those levels.

The residuals are the scores r of independent *units*, and w are their curvatures. A unit is an observation,
or what a level has of a cluster.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from shapdist.inference.buckets import MOST_BUCKETS, Sampling
from shapdist.model.interface import SubsetModel
from shapdist.partitions.pieces import Pieces

# Units tell a level's noise from its effect only if this share of the information lies in pairs of them.
_LEAST_PAIRED = 0.1


class SampledRows(NamedTuple):
    """Some rows of a fitted model, and how they were observed."""

    fitted: SubsetModel
    sampling: Sampling


class ModelNoise(NamedTuple):
    """The model's own dispersion, and its degrees of freedom. ``is_binding`` where rows are no sample."""

    dispersion: float
    degrees: float = np.inf
    is_binding: bool = False


class _TermSums(NamedTuple):
    """One term's sums over some rows.

    Attributes
    ----------
    by_level : Σw, Σr, Σr², Σr⁴, Σrw and Σw² over the observations, and their number.
    cells : with clusters, Σr and Σw as (levels, clusters). Beyond `MOST_BUCKETS`, clusters share a column.
    """

    by_level: np.ndarray
    cells: tuple[sparse.csr_array, sparse.csr_array] | None


def _sums(names: Sequence[str], coefficients: np.ndarray, piece: SampledRows) -> tuple[_TermSums, ...]:
    fitted, sampling = piece
    (r, *_), w = (np.nan_to_num(each, posinf=0.0) for each in fitted.rows.derivatives(coefficients))
    counts = sampling.weights.frequencies
    squares = r * r / counts
    values = w, r, squares, squares * squares / counts, r * w / counts, w * w / counts, counts
    found = []
    for term in (next(term for term in fitted.terms if term.name == name) for name in names):
        codes, count, cells = np.asarray(term.codes, np.intp), len(term.levels), None
        if sampling.clusters is not None:
            places = codes, sampling.clusters.astype(np.intp) % MOST_BUCKETS
            scores, curvatures = (sparse.csr_array((v, places), (count, MOST_BUCKETS)) for v in (r, w))
            cells = scores, curvatures
        found.append(_TermSums(np.array([np.bincount(codes, each, count) for each in values]), cells))
    return tuple(found)


def _of_cells(scores: sparse.csr_array, curvatures: sparse.csr_array) -> np.ndarray:
    squares = scores * scores
    cells = curvatures, scores, squares, squares * squares, scores * curvatures, curvatures * curvatures
    return np.array([*(each.sum(axis=1) for each in cells), np.diff(curvatures.indptr)])


def _paired_share(sums: np.ndarray) -> float:
    sizes, own = sums[0], sums[5]
    return float(1 - (own / sizes).sum() / sizes.sum())


@dataclass(frozen=True)
class LevelSums:
    """Each array has an entry a level.

    Attributes
    ----------
    sizes, scores, squares : Σw, Σr and Σr².
    pairs : the sum of r²r'² over all pairs of different units, in both orders.
    centred : Σr² once the level's own effect is fitted without a penalty.
    left : the share of its noise that ``centred`` keeps, on average.
    degrees : the degrees of freedom of ``centred``.
    in_clusters : whether each level of the term lies within one cluster, or nearly so.
    """

    sizes: np.ndarray
    scores: np.ndarray
    squares: np.ndarray
    pairs: np.ndarray
    centred: np.ndarray
    left: np.ndarray
    degrees: np.ndarray
    in_clusters: np.ndarray

    @classmethod
    def _of_term(cls, found: _TermSums, has_rows: np.ndarray, noise: ModelNoise) -> Self:
        sums, in_clusters = found.by_level[:, has_rows], np.zeros(has_rows.sum(), bool)
        # A loss that is not convex can leave a level without curvature.
        sums[0] = least = np.maximum(sums[0], 1e-9 * np.abs(sums[0]).mean() + 1e-300)
        if found.cells:
            of_cells = _of_cells(*found.cells)[:, has_rows]
            of_cells[0] = least
            in_clusters[:] = _paired_share(of_cells) < _LEAST_PAIRED
            sums = sums if in_clusters.any() else of_cells
        sizes, scores, squares, fourth, products, own, units = sums
        if noise.is_binding or _paired_share(sums) < _LEAST_PAIRED:
            squares, ones = noise.dispersion * sizes, np.ones(len(sizes))
            degrees = ones * min(noise.degrees / len(sizes), 1e9)
            return cls(sizes, scores, squares, squares**2, squares, ones, degrees, in_clusters)
        effects = scores / sizes
        centred = (squares - 2 * effects * products + effects**2 * own).clip(0)
        pairs, left = (squares**2 - fourth).clip(0), (1 - own / sizes**2).clip(0)
        return cls(sizes, scores, squares, pairs, centred, left, (units - 1).clip(1), in_clusters)

    @classmethod
    def at(
        cls,
        coefficients: np.ndarray,
        pieces: Pieces[SampledRows],
        has_rows: Mapping[str, np.ndarray],
        noise: ModelNoise,
    ) -> Self:
        """Those of the levels with rows of some terms, one term after another."""
        found = pieces.total(partial(_sums, list(has_rows), coefficients))
        terms = [cls._of_term(*pair, noise) for pair in zip(found, has_rows.values(), strict=True)]
        return cls(*(np.concatenate([getattr(each, field.name) for each in terms]) for field in fields(cls)))
