"""Large factors absorbed, so that the other terms have tables however many levels those have.

By the theorem of Frisch, Waugh and Lovell, the other columns keep their coefficients, their information and
their sandwich once the factors have been partialled out of them under the working weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from shapdist.config.wording import listed
from shapdist.data.sample import Term
from shapdist.data.terms.limits import is_large, width_of
from shapdist.drivers.columns import MAX_COEFFICIENTS, Columns, Layout, TooWide, levels_with_rows
from shapdist.drivers.matrices import dense, independent, row_blocks
from shapdist.model.fitted import FittedModel
from shapdist.model.parts import Part

# The factors and the earlier columns hold a column if they leave less than this share of its sum of squares.
_HELD = 1e-10


def terms_to_absorb(full: FittedModel) -> tuple[int, ...]:
    """The positions of the large factors, if a model of one mean has too many coefficients with them."""
    terms, model = full.part.sample.terms, full.part.model
    width = sum(len(levels_with_rows(term)) - 1 if is_large(term) else width_of(term) for term in terms)
    has_all_rows = full.part.sample.rows == full.size.rows
    if width < MAX_COEFFICIENTS or model.classes or model.follow_up is not None or not has_all_rows:
        return ()
    if shrunk := [term.name for term in terms if term.is_shrunk]:
        raise TooWide(
            f"The model has {width:,} coefficients. Beside {listed(shrunk)} no levels can be absorbed, so "
            f"the limit for inference, outliers and predictions is {MAX_COEFFICIENTS:,}. Leave those keys "
            "out: the result's predict gives each level's effect."
        )
    return tuple(index for index, term in enumerate(terms) if is_large(term))


@dataclass(frozen=True)
class PartialledColumns(Columns):
    """Columns less their regression on some factors. They keep their weighted means.

    Attributes
    ----------
    effects : by the position of a factor, its effects on the columns, as (levels, columns).
    kept : false for a column that the factors hold, which is then 0.
    variances : by level, what a single factor adds to a row's x'H⁻¹x.
    """

    effects: dict[int, np.ndarray]
    kept: np.ndarray
    variances: np.ndarray

    @property
    def cells_a_row(self) -> int:
        return len(self)

    def block(self, terms: Sequence[Term], rows: slice | np.ndarray, count: int) -> np.ndarray:
        block = dense(super().block(terms, rows, count))
        for position, effects in self.effects.items():
            block -= effects[np.asarray(terms[position].codes)[rows]]
        return block * self.kept

    def quadratic_forms(
        self, matrix: np.ndarray, terms: Sequence[Term], rows: slice, count: int
    ) -> np.ndarray:
        """For the inverse information. They are NaN with several factors, where each would take a solve."""
        if len(self.effects) > 1:
            return np.full(count, np.nan)
        block, (position,) = self.block(terms, rows, count), self.effects
        return (block @ matrix * block).sum(axis=1) + self.variances[np.asarray(terms[position].codes)[rows]]

    def only_kept(self) -> Self:
        each = tuple(column for column, keep in zip(self.each, self.kept, strict=True) if keep)
        effects = {position: own[:, self.kept] for position, own in self.effects.items()}
        return replace(self, each=each, effects=effects, kept=self.kept[self.kept])


def partialled(full: FittedModel, layout: Layout, weights: np.ndarray) -> PartialledColumns:
    """The layout's columns without its absorbed factors, under the rows' working ``weights``."""
    terms, columns, size = full.part.sample.terms, layout.columns, len(layout.columns)
    factors = [terms[position] for position in layout.absorbed]
    sums, squares = [np.zeros((len(term.levels), size)) for term in factors], np.zeros(size)
    for rows in row_blocks(len(weights), max(size // 16, 1)):
        count = len(weights[rows])
        block = columns.block(terms, rows, count)
        squares += weights[rows] @ (block * block)
        for term, own in zip(factors, sums, strict=True):
            places = np.asarray(term.codes)[rows].astype(np.int32), np.arange(count)
            own += dense(sparse.csr_array((weights[rows], places), (len(own), count)) @ block)
    effects = dict(zip(layout.absorbed, full.level_effects(layout.absorbed, weights, sums), strict=True))
    variances = 1 / sums[0][:, 0].clip(1e-300) - 1 / weights.sum()
    found = PartialledColumns(columns.each, effects, np.ones(size, bool), variances)
    products = found.gram(terms, weights)
    is_left = products.diagonal() > _HELD * squares
    # A column without any information is separated, and not held.
    return replace(found, kept=independent(products * is_left * is_left[:, None], _HELD)[0] | (squares == 0))


def without_held(layout: Layout, kept: np.ndarray) -> Layout:
    """The layout in which the columns that the factors hold count as aliased."""
    held = {column for column, keep in zip(layout.columns.each, kept, strict=True) if not keep}
    return replace(
        layout,
        columns=Columns(tuple(column for column in layout.columns.each if column not in held)),
        moments=layout.moments[np.ix_(kept, kept)],
    )


def lies_within(factor: Term, clusters: np.ndarray) -> bool:
    """Whether each of its levels has all its rows in one cluster."""
    cluster_of = np.zeros(len(factor.levels), clusters.dtype)
    cluster_of[factor.codes] = clusters
    return np.array_equal(cluster_of[factor.codes], clusters)


def levels_across(part: Part, absorbed: Sequence[int], rank: int, clusters: np.ndarray) -> int:
    """How many of the ``rank`` absorbed coefficients are not those of a factor within the clusters."""
    factors = [part.sample.terms[position] for position in absorbed]
    return max(rank - sum(len(levels_with_rows(term)) for term in factors if lies_within(term, clusters)), 0)
