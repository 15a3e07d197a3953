"""Telling the cells of a fixed grid, such as a rating table, from a sample of rows.

In a sample, a player gains by chance from the signal of the players that a subset omits. In a grid every
combination is there by design, so nothing varies but the response within the cells.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from shapdist.data.sample import Sample
from shapdist.inference.buckets import Sampling
from shapdist.model.interface import SubsetModel
from shapdist.model.residuals import pearson_terms

# Rows that are looked at first: nearly all samples show that they are no grid within them.
_FIRST_ROWS = 4096
# A sample that would have this many pairs of equal rows has none about once in 400 times.
_LEAST_REPEATS = 6.0
_RARE_REPEATS = 0.1
_LEAST_CELLS = 4


@dataclass(frozen=True)
class Grid:
    """Rows that are cells.

    Attributes
    ----------
    axes : the players that span the grid, as opposed to those that describe its cells.
    dispersion : Pearson's estimate from the full model. It is at least 1 where the family fixes it.
    degrees : the degrees of freedom with which that is known.
    """

    axes: frozenset[int]
    dispersion: float
    degrees: float


def _cell_codes(columns: list[np.ndarray]) -> np.ndarray:
    """Codes from 0 of the columns' combinations."""

    def joined(codes: np.ndarray, column: np.ndarray) -> np.ndarray:
        own, values = pd.factorize(column)
        return pd.factorize(codes * len(values) + own)[0]

    return reduce(joined, columns, np.zeros(len(columns[0]), np.int64))


def _are_distinct(keys: np.ndarray) -> bool:
    ordered = np.sort(keys)
    return bool(np.all(ordered[1:] != ordered[:-1]))


def _spanning(columns: list[np.ndarray], agreement: list[float]) -> list[int] | None:
    """The columns that it takes to tell all rows apart, if they do. The first are the first to be left out.

    A row's key is a sum over the columns, so one is left out without another pass over the rest.
    """
    salts = np.random.default_rng(0).integers(2**63, size=len(columns), dtype=np.uint64) | np.uint64(1)

    def part(index: int, rows: slice = slice(None)) -> np.ndarray:
        column = columns[index][rows]
        codes = column if column.dtype.kind in "iu" else pd.factorize(column)[0]
        return codes.astype(np.uint64) * salts[index]

    def keys_of(kept: list[int], rows: slice = slice(None)) -> np.ndarray:
        return reduce(np.add, (part(index, rows) for index in kept))

    everyone = list(range(len(columns)))
    if not _are_distinct(keys_of(everyone, slice(_FIRST_ROWS))):
        return None
    # Among many columns, the last few would tell even a sample's rows apart, and the others go at once.
    repeats = math.comb(len(columns[0]), 2) * np.cumprod(agreement[::-1])[::-1]
    kept = everyone[max(int(np.sum(repeats < _RARE_REPEATS)) - 1, 0) :]
    if not _are_distinct(keys := keys_of(kept)):
        if kept == everyone or not _are_distinct(keys := keys_of(everyone)):
            return None
        kept = everyone
    for index in kept:
        if _are_distinct(fewer := keys - part(index)):
            keys, kept = fewer, [other for other in kept if other != index]
    return kept


def _axes(sample: Sample) -> frozenset[int] | None:
    """The players that span the rows, if these are spread over the cells more evenly than a sample is."""
    rows, step = sample.rows, -(-sample.rows // _FIRST_ROWS)
    terms = [term for term in sample.terms if len(term.players) < 2]
    columns = [term.codes if term.codes is not None else term.values[0] for term in terms]
    # The chance that two rows of a sample agree in each column.
    seen = [np.unique(column[::step], return_counts=True)[1] for column in columns]
    agreement = [float(each @ (each - 1) / max(each.sum() * (each.sum() - 1), 1)) for each in seen]
    discrete = [index for index, counts in enumerate(seen) if 1 < len(counts) <= counts.sum() / 2]
    if len(discrete) < 2 or rows < _LEAST_CELLS:
        return None

    if rows <= _FIRST_ROWS:
        # Every combination equally often, as when the cells were also cut by a column that is not used.
        counts = np.bincount(_cell_codes([columns[index] for index in discrete]))
        is_complete = len(counts) == math.prod(len(seen[index]) for index in discrete)
        if is_complete and counts.min() == counts.max() and (len(discrete) == len(terms) or counts[0] == 1):
            return frozenset(player for index in discrete for player in terms[index].players)
    # A column that the others make needless is no axis. The coarsest are tried first.
    discrete.sort(key=lambda index: len(seen[index]))
    kept = _spanning([columns[index] for index in discrete], [agreement[index] for index in discrete])
    if kept is None:
        return None
    discrete = [discrete[place] for place in kept]
    if math.comb(rows, 2) * math.prod(agreement[index] for index in discrete) < _LEAST_REPEATS:
        return None
    return frozenset(player for index in discrete for player in terms[index].players)


def grid_of(sample: Sample, fitted: SubsetModel) -> Grid | None:
    """The grid that the rows make, if they have sizes and make one."""
    sizes = sample.exposure, sample.trials, sample.weights.precision, sample.offset
    others = sample.weights.given_counts, Sampling.of(sample).clusters, sample.design
    if all(size is None for size in sizes) or any(other is not None for other in others):
        return None
    if fitted.model.classes or fitted.model.follow_up or (axes := _axes(sample)) is None:
        return None
    degrees = sample.rows - fitted.effective_rank
    dispersion = float(pearson_terms(fitted).sum()) / max(degrees, 1)
    if fitted.model.family.free_dispersion:
        return Grid(axes, dispersion, degrees)
    if dispersion <= 1 or degrees < 1:
        return Grid(axes, 1.0, np.inf)
    # The first 1 of the dispersion is known, and only the rest is an estimate.
    return Grid(axes, dispersion, degrees * (dispersion / (dispersion - 1)) ** 2)
