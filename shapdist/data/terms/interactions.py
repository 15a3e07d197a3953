"""Interactions: products of their members' numbers, with a level for each cell of their factors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from shapdist.config.wording import quoted
from shapdist.data.column import code_type, levels_seen, looked_up
from shapdist.data.sample import Term
from shapdist.data.terms.effects import FactorEffect, MainEffect, NumberEffect
from shapdist.data.terms.limits import MAX_COLUMNS, check_levels, check_width
from shapdist.data.terms.rows import ModelFrame, Rows
from shapdist.errors import InputError

# Up to this many pairs of levels are looked up in an array, and more in a hash table.
_DENSE_PAIRS = 2**18


class Member(NamedTuple):
    """A term that may enter an interaction: its position among the terms, its header, and what encodes it."""

    position: int
    header: Term
    effect: MainEffect


@dataclass(frozen=True)
class Cells:
    """The pairs of two factors' levels that have rows.

    ``pairs`` holds ``first * shape[1] + second`` for each, in rising order, and ``shape`` the levels' counts.
    """

    shape: tuple[int, int]
    pairs: np.ndarray

    def codes(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Each row's position in ``pairs``, or -1."""
        pairs, kind = _pairs(first, second, self.shape), code_type(len(self.pairs))
        if math.prod(self.shape) > _DENSE_PAIRS:
            return pd.Index(self.pairs).get_indexer(pairs).astype(kind)
        by_pair = np.full(math.prod(self.shape), -1, kind)
        by_pair[self.pairs] = np.arange(len(self.pairs))
        return looked_up(pairs, by_pair, -1)


def _pairs(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return first.astype(np.int32 if math.prod(shape) < 2**31 else np.int64) * shape[1] + second


def _learn_cells(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> Cells:
    pairs = _pairs(first, second, shape)
    if math.prod(shape) > _DENSE_PAIRS:
        return Cells(shape, np.sort(pd.unique(pairs)))
    return Cells(shape, np.flatnonzero(levels_seen(pairs, math.prod(shape))))


@dataclass(frozen=True)
class Interaction:
    """The product of some terms, which are given by their positions among the main effects' terms.

    Attributes
    ----------
    factors : the members that are factors.
    cells : for each factor after the first, its cells with the crossing of those before it.
    centres : for each member that is numbers, by position, what is subtracted before it is multiplied.
    """

    header: Term
    factors: tuple[int, ...]
    cells: tuple[Cells, ...]
    centres: dict[int, float]

    def encode(self, terms: Sequence[Term], rows: Rows) -> Term:
        """The interaction in the rows for which ``terms`` are the encoded main effects."""
        return replace(self.header, codes=self._codes(terms, rows), values=self._products(terms))

    def _codes(self, terms: Sequence[Term], rows: Rows) -> np.ndarray | None:
        if not self.factors:
            return None
        codes, *others = (np.asarray(terms[position].codes) for position in self.factors)
        for cells, other in zip(self.cells, others, strict=True):
            codes = cells.codes(codes, other)
            if codes.min(initial=0) < 0:
                raise InputError(
                    f"interactions: {quoted(self.header.name)} has a combination of levels "
                    f"{rows.where(codes < 0)} that the model has not seen. Leave those rows out."
                )
        return codes

    def _products(self, terms: Sequence[Term]) -> tuple[np.ndarray, ...]:
        if not self.centres:
            return ()
        members = [
            [column - centre if centre else column for column in terms[position].values]
            for position, centre in self.centres.items()
        ]
        with np.errstate(over="ignore"):
            products = tuple(reduce(np.multiply, columns) for columns in product(*members))
        if not all(np.isfinite(column).all() for column in products):
            raise InputError(
                f"interactions: {quoted(self.header.name)} is too large to compute. Scale its players down."
            )
        return products


def learn_interaction(members: Sequence[Member], frame: ModelFrame, earlier: Sequence[Term]) -> Interaction:
    """Learn the cells and centres from the frame's rows. ``earlier`` terms count towards the limits."""
    name = ":".join(member.header.name for member in members)
    factors = {each.position: each.effect for each in members if isinstance(each.effect, FactorEffect)}
    cells, levels = _learn_crossing(name, list(factors.values()), frame)
    header = Term(
        name,
        tuple(sorted(player for member in members for player in member.header.players)),
        levels=levels,
        part=next((member.header.part for member in members if member.header.part), None),
    )
    numeric = [member for member in members if member.header.columns]
    width = math.prod(len(member.header.columns) for member in numeric) if numeric else 0
    # The columns are counted before they are named, as there may be too many to name.
    check_width([*earlier, replace(header, columns=("",) * min(width, 2 * MAX_COLUMNS))])
    centres = {member.position: _centre(member) if len(members) == 2 else 0.0 for member in numeric}
    if numeric:
        names = [_column_names(member.header, centres[member.position]) for member in numeric]
        header = replace(header, columns=tuple(map(":".join, product(*names))))
    return Interaction(header, tuple(factors), cells, centres)


def _learn_crossing(
    name: str, factors: Sequence[FactorEffect], frame: ModelFrame
) -> tuple[tuple[Cells, ...], tuple[str, ...]]:
    """Cross the factors one by one. Return the cells of each step, and the labels of the last step's."""
    if not factors:
        return (), ()
    if len(factors) == 1:
        return (), factors[0].header.levels
    steps = []
    codes, levels = factors[0].codes(frame), factors[0].header.levels
    for factor in factors[1:]:
        own_codes, own_levels = factor.codes(frame), factor.header.levels
        cells = _learn_cells(codes, own_codes, (len(levels), len(own_levels)))
        check_levels("interactions", name, len(cells.pairs))
        steps.append(cells)
        pairs = (divmod(pair, len(own_levels)) for pair in cells.pairs.tolist())
        levels = tuple(f"{levels[first]}:{own_levels[second]}" for first, second in pairs)
        if len(steps) < len(factors) - 1:
            codes = cells.codes(codes, own_codes)
    return tuple(steps), levels


def _centre(member: Member) -> float:
    """The least value of a member that lies far from zero, and 0 for any other.

    Its product would be nearly a multiple of the other member, with the interaction in the last digits. Both
    members are in every model that has the product, so the shift changes no fit. A basis, or an indicator of
    gaps, always comes near zero.
    """
    effect = member.effect
    if not isinstance(effect, NumberEffect) or effect.bounds is None or member.header is not effect.header:
        return 0.0
    low, high = effect.bounds
    return 0.0 if low == high or min(abs(low), abs(high)) < 1e3 * (high - low) else low


def _column_names(header: Term, centre: float) -> Sequence[str]:
    if not centre:
        return header.columns
    return [f"({name} {'-' if centre > 0 else '+'} {abs(centre):.17g})" for name in header.columns]
