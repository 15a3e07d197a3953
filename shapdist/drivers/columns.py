"""A model's columns as users read them: the intercept, then each term against its first level.

The kernel has its own coding. This one spans the same space, and is built a block of rows at a time.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, sparse

from shapdist.cached import cached_property
from shapdist.data.sample import Term
from shapdist.data.terms.members import members_of
from shapdist.drivers.matrices import Block, dense, independent, row_blocks, scaled
from shapdist.errors import InputError
from shapdist.model.fitted import FittedModel
from shapdist.partitions.pieces import Pieces

INTERCEPT = "Intercept"
MAX_COEFFICIENTS = 5_000
# Dense products are faster than sparse ones until a row has this many columns for each that it fills.
_SPARSE_FROM = 12


@dataclass(frozen=True)
class Column:
    """One column of the design: one of a term's numbers, the indicator of a level, or their product.

    Attributes
    ----------
    term, value, level : the positions of its term, of its number in the term's ``values``, and of its level.
        Each is -1 where the column has none.
    centre, unit : the numbers are standardised to ``(value - centre) / unit``, which keeps the digits.
    at_reference : it is a cell of an interaction at a reference level, and so is needed only where a main
        effect is absent.
    """

    name: str
    term: int = -1
    value: int = -1
    level: int = -1
    centre: float = 0.0
    unit: float = 1.0
    at_reference: bool = False


class TooWide(InputError):
    """A covariance matrix would not fit in memory."""


def check_width(coefficients: int) -> None:
    """Raise TooWide if a model has too many coefficients for a dense covariance matrix."""
    if coefficients > MAX_COEFFICIENTS:
        raise TooWide(
            f"The model has {coefficients:,} coefficients, and the limit for inference, relative weights, "
            f"outliers and predictions is {MAX_COEFFICIENTS:,}. Merge rare levels, or leave those keys out."
        )


def levels_with_rows(term: Term) -> np.ndarray:
    """The codes of a factor's levels that occur. The first is its reference level."""
    assert term.codes is not None
    return np.flatnonzero(np.bincount(term.codes, minlength=len(term.levels)))


def member_levels(interaction: Term, member: Term) -> np.ndarray:
    """The member's level in each of the interaction's cells."""
    assert member.codes is not None
    levels = np.zeros(len(interaction.levels), np.intp)
    levels[interaction.codes] = member.codes
    return levels


def _columns_of(index: int, terms: Sequence[Term], weights: np.ndarray) -> Iterator[Column]:
    """The columns of the term at ``index``, in treatment coding unless it is shrunk. Some may be aliased."""
    term = terms[index]
    if term.codes is None:
        for position, (name, values) in enumerate(zip(term.columns, term.values, strict=True)):
            low, high = float(values.min()), float(values.max())
            centre = low if low == high else float(np.average(values, weights=weights))
            yield Column(name, index, position, centre=centre, unit=(high - low) / 4 or 1.0)
        return
    present = levels_with_rows(term).tolist()
    if len(term.players) < 2:
        listed = present if term.is_shrunk else present[1:]
        yield from (Column(f"{term.name}[{term.levels[code]}]", index, level=code) for code in listed)
        return
    factors = [terms[member] for member in members_of(term, terms) if terms[member].codes is not None]
    at_reference = np.any(
        [member_levels(term, factor) == levels_with_rows(factor)[0] for factor in factors], axis=0
    )
    for position, name in enumerate(term.columns) if term.columns else [(-1, "")]:
        stem = term.name if name in term.name else ":".join([name, *(factor.name for factor in factors)])
        unit = float(np.abs(term.values[position]).max()) if term.columns else 1.0
        for code in sorted(present, key=lambda code: at_reference[code]):
            yield Column(
                f"{stem}[{term.levels[code]}]", index, position, code, 0.0, unit or 1.0, at_reference[code]
            )


@dataclass(frozen=True)
class Columns:
    """Columns in order, the first being the intercept. They apply to any rows of the same terms."""

    each: tuple[Column, ...]

    def __len__(self) -> int:
        return len(self.each)

    @cached_property
    def _groups(self) -> list[list[int]]:
        """The columns' positions, in groups of which a row fills at most one, such as a factor's levels."""
        groups: dict[tuple[int, int], list[int]] = {}
        for place, column in enumerate(self.each):
            groups.setdefault((column.term, column.value), []).append(place)
        return list(groups.values())

    @property
    def _is_sparse(self) -> bool:
        return len(self) > _SPARSE_FROM * len(self._groups)

    @property
    def cells_a_row(self) -> int:
        """How many numbers a block of the design stores for each row."""
        return len(self._groups) if self._is_sparse else len(self)

    def _cells(self, terms: Sequence[Term], rows: slice | np.ndarray) -> Iterator[tuple[Block, Block]]:
        """For each group, each row's column and value. A row that fills none gets the position after all."""
        yield 0, 1.0
        for group in self._groups[1:]:
            first = self.each[group[0]]
            term = terms[first.term]
            values = 1.0 if first.value < 0 else (term.values[first.value][rows] - first.centre) / first.unit
            if term.codes is None:
                yield group[0], values
            else:
                places = np.full(len(term.levels), len(self))
                places[[self.each[place].level for place in group]] = group
                yield places[term.codes[rows]], values

    def block(self, terms: Sequence[Term], rows: slice | np.ndarray, count: int) -> Block:
        """The design matrix of ``rows``, of which there are ``count``. It is sparse where that is faster."""
        if not self._is_sparse:
            matrix, across = np.zeros((len(self) + 1, count)), np.arange(count)
            for places, values in self._cells(terms, rows):
                matrix[places, across if np.ndim(places) else slice(None)] = values
            return matrix[:-1].T
        indices, data = np.empty((count, len(self._groups)), np.int32), np.empty((count, len(self._groups)))
        for group, (places, values) in enumerate(self._cells(terms, rows)):
            indices[:, group], data[:, group] = places, values
        starts = np.arange(count + 1) * len(self._groups)
        return sparse.csr_array((data.ravel(), indices.ravel(), starts), (count, len(self) + 1))[:, :-1]

    def gram(self, terms: Sequence[Term], weights: np.ndarray) -> np.ndarray:
        matrix = np.zeros((len(self), len(self)))
        for rows in row_blocks(len(weights), self.cells_a_row):
            block = scaled(self.block(terms, rows, len(weights[rows])), np.sqrt(weights[rows]))
            matrix += dense(block.T @ block)
        return matrix

    def quadratic_forms(
        self, matrix: np.ndarray, terms: Sequence[Term], rows: slice, count: int
    ) -> np.ndarray:
        """x'Mx for each of ``count`` rows x of the design, and a symmetric matrix M."""
        if not self._is_sparse:
            block = self.block(terms, rows, count)
            return np.einsum("ij,ji->i", block, matrix @ block.T)
        # A row that fills none of a group's columns counts with 0.
        cells = [
            (np.minimum(places, len(self) - 1), values * (places < len(self)))
            for places, values in self._cells(terms, rows)
        ]
        forms, flat = np.zeros(count), matrix.ravel()
        for index, (places, values) in enumerate(cells):
            starts = places * len(self)
            earlier = sum(flat[starts + others] * their for others, their in cells[:index])
            forms += values * (2 * earlier + flat[starts + places] * values)
        return forms


@dataclass(frozen=True)
class Layout:
    """The columns of the design matrix of some rows, and which of them are aliased.

    Attributes
    ----------
    columns : those that are linearly independent of the earlier ones.
    listed : those that a table of coefficients shows, which include the aliased ones.
    moments : the Gram matrix of ``columns``, over the sum of the weights. Its first row holds their means.
    absorbed : the positions of the large factors that have no columns.
    """

    columns: Columns
    listed: tuple[Column, ...]
    moments: np.ndarray
    aliased: tuple[Column, ...]
    aliases: np.ndarray
    absorbed: tuple[int, ...]


def _gram_of(columns: Columns, piece: FittedModel) -> np.ndarray:
    return columns.gram(piece.part.sample.terms, piece.part.model.weights)


def layout_of(
    terms: Sequence[Term],
    weights: np.ndarray,
    pieces: Pieces[FittedModel] | None = None,
    absorbed: tuple[int, ...] = (),
) -> Layout:
    """The columns of those terms, with the aliased ones found from the weighted Gram matrix.

    That is summed over the ``pieces``, if any are given.
    """
    # An interaction comes after its margins, so that it is measured against them.
    order = sorted(
        (index for index in range(len(terms)) if index not in absorbed),
        key=lambda index: max(len(terms[index].players), 1),
    )
    found = [Column(INTERCEPT), *(column for index in order for column in _columns_of(index, terms, weights))]
    check_width(len(found))
    seen: Counter[str] = Counter()
    for place, column in enumerate(found):
        seen[column.name] += 1
        if seen[column.name] > 1:
            found[place] = replace(column, name=f"{column.name} ({seen[column.name]})")
    every = Columns(tuple(found))
    moments = pieces.total(partial(_gram_of, every)) if pieces else every.gram(terms, weights)
    # A penalty keeps the levels of a credibility term apart from all other columns.
    is_shrunk = np.array([column.term >= 0 and terms[column.term].is_shrunk for column in found])
    regular = moments * np.outer(~is_shrunk, ~is_shrunk) + np.diag(is_shrunk) if is_shrunk.any() else moments
    kept, root = independent(regular)
    return Layout(
        Columns(tuple(column for column, keep in zip(found, kept, strict=True) if keep)),
        tuple(column for column, keep in zip(found, kept, strict=True) if keep or not column.at_reference),
        moments[np.ix_(kept, kept)] / moments[0, 0],
        tuple(column for column, keep in zip(found, kept, strict=True) if not keep),
        linalg.cho_solve((root, True), regular[np.ix_(kept, ~kept)]),
        absorbed,
    )
