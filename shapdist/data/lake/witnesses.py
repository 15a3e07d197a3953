"""An excerpt of a lake: a few of its rows, of which all that the checks and the encoder ask is as of all.

It has a simple random sample, and witnesses: a row for each level, the least and the greatest of each
number, a gap, a fraction, a zero and so on. So the code that checks rows in memory finds in the excerpt the
lake's levels, classes, ranges and faults. The excerpt of two excerpts is that of all their rows.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from shapdist.data.column import Column, is_whole, looked_up
from shapdist.data.lake import catalogue
from shapdist.data.prepare.missing import SIZES
from shapdist.data.read.keys import number_keys
from shapdist.data.terms.bases import MAX_DEGREE
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.roles import Roles, player_position
from shapdist.data.terms.rows import Rows, basis_call
from shapdist.data.terms.tensors import margins_of
from shapdist.errors import InputError
from shapdist.partitions.hashing import uniform


@dataclass(frozen=True)
class Dropping:
    """What leaves a row out after the filter: a size of 0, or a gap in one of the ``required`` columns."""

    sizes: tuple[Expression, ...]
    required: tuple[int, ...]

    def causes(self, rows: Rows) -> np.ndarray | None:
        """0 for a row that stays, and else the number of the first cause that it has. None if all stay."""
        masks = []
        for term in self.sizes:
            # A size that is no number is refused when the excerpt is checked.
            with suppress(InputError):
                if not (size := rows.unchecked(term).as_numbers()).bounds[0] > 0:
                    masks.append(size.values == 0)
                    continue
            masks.append(None)
        gapped = [rows.columns[position] for position in self.required if rows.columns[position].has_gaps]
        masks.append(np.logical_or.reduce([column.gaps() for column in gapped]) if gapped else None)
        causes = None
        for cause, mask in reversed(list(enumerate(masks, 1))):
            if mask is not None and mask.any():
                causes = np.zeros(rows.count, np.int8) if causes is None else causes
                np.putmask(causes, mask, cause)
        return causes


@dataclass(frozen=True)
class Excerpting:
    """How an excerpt is chosen.

    Attributes
    ----------
    named : the terms whose values serve as names, also where they are numbers.
    size, rate : the random sample has at most so many of the rows that stay, and at most this share of them.
    """

    roles: Roles
    dropping: Dropping
    named: tuple[Expression, ...]
    size: int
    rate: float

    def __call__(self, rows: Rows) -> "Excerpt":
        causes = self.dropping.causes(rows)
        chosen, staying = [], rows.count if causes is None else int(np.count_nonzero(causes == 0))
        for cause in [0] if causes is None else np.flatnonzero(np.bincount(causes)):
            among = None if causes is None else np.flatnonzero(causes == cause)
            own = rows if among is None else taken(rows, among)
            found = [*self._of_columns(own), *(() if cause else (*self._of_terms(own), self.drawn(own)))]
            indices = np.concatenate(found).astype(np.intp)
            chosen.append(indices if among is None else among[indices])
        return Excerpt(self, taken(rows, np.sort(pd.unique(np.concatenate(chosen)))), staying)

    def drawn(self, rows: Rows) -> np.ndarray:
        """The rows of the random sample, which are those whose places have the least hashes."""
        lots = uniform(np.asarray(rows.position), *b"outline")
        drawn = np.flatnonzero(lots < self.rate)
        return (
            drawn
            if len(drawn) <= self.size
            else np.sort(drawn[np.argpartition(lots[drawn], self.size)[: self.size]])
        )

    def _of_columns(self, rows: Rows) -> Iterator[Sequence[int] | np.ndarray]:
        """The witnesses that any rows need, also those that are left out later."""
        for each in rows.columns.values():
            yield _of_levels(each) if each.is_factor else _of_numbers(each)
            if self.roles.is_default and not each.is_factor:
                yield _twins(each)
        values = {key: value_of(rows, term) for key, term in self.roles.single.items()}
        for key, term in self.roles.single.items():
            if (column := values[key]) is None:
                continue
            if term.tree is not None:
                yield _of_term(rows, term, column)
            if term in self.named and not column.is_factor:
                yield _of_values(number_keys(column), catalogue.MOST_VALUES)
            if key in ("response", "frequency", "trials") and not column.is_factor:
                yield _of_amounts(column)
        response, trials = values.get("response"), values.get("trials")
        if response and trials:
            with np.errstate(all="ignore"), suppress(InputError):
                yield _of_numbers(Column(response.as_numbers().values / trials.as_numbers().values))

    def _of_terms(self, rows: Rows) -> Iterator[Sequence[int] | np.ndarray]:
        factors = {}
        for term in (each for whole in self.roles.terms for each in margins_of(whole) or [whole]):
            if (column := value_of(rows, term)) is None:
                continue
            if term.tree is not None:
                yield _of_term(rows, term, column)
            if basis_call(term):
                yield _of_values(column.values, MAX_DEGREE + 1)
            if column.is_factor:
                factors[term] = column
        for terms in crossings(self.roles):
            if len(crossed := [factors[term] for term in terms if term in factors]) > 1:
                yield _of_values(cell_keys(crossed), catalogue.MOST_VALUES)


@dataclass(frozen=True)
class Excerpt:
    """The excerpt of some partitions, and how many of all their rows stay. Excerpts add up."""

    excerpting: Excerpting
    rows: Rows
    staying: int

    def __add__(self, later: "Excerpt") -> "Excerpt":
        return replace(self.excerpting(joined(self.rows, later.rows)), staying=self.staying + later.staying)


def dropping_of(roles: Roles, required: Sequence[int]) -> Dropping:
    return Dropping(tuple(roles.single[key] for key in SIZES if key in roles.single), tuple(required))


def taken(rows: Rows, chosen: np.ndarray) -> Rows:
    columns = {position: column.take(chosen) for position, column in rows.columns.items()}
    return Rows(rows.names, columns, np.asarray(rows.position)[chosen])


def joined(first: Rows, second: Rows) -> Rows:
    """The rows of both, which have the same types and levels, in the second's columns."""

    def both(one: Column, other: Column) -> Column:
        column = replace(one, values=np.concatenate([one.values, other.values]))
        if (exact := other.exact if one.exact is None else one.exact) is not None:
            parts = [
                np.nan_to_num(each.values).astype(exact.dtype) if each.exact is None else each.exact
                for each in (one, other)
            ]
            column.exact = np.concatenate(parts)
        return column

    columns = {position: both(first.columns[position], column) for position, column in second.columns.items()}
    return Rows(first.names, columns, np.r_[first.position, second.position])


def crossings(roles: Roles) -> Iterator[tuple[Expression, ...]]:
    """Each choice of one term from each player of an interaction."""
    for names in roles.interactions:
        with suppress(InputError):
            players = [roles.players[player_position("interactions", name, roles.players)] for name in names]
            parts = (roles.predictors, roles.zero_predictors)
            yield from product(*([term for part in parts for term in part.get(name, ())] for name in players))


def cell_keys(factors: Sequence[Column]) -> np.ndarray:
    """A number for each row, which is equal where all factors' levels are."""
    keys, count = np.zeros(len(factors[0].values), np.int64), 1
    for factor in factors:
        if count > 2**32:
            keys, count = pd.factorize(keys)[0], len(keys)
        keys, count = keys * (len(factor.levels) + 1) + factor.values + 1, count * (len(factor.levels) + 1)
    return keys


def value_of(rows: Rows, term: Expression) -> Column | None:
    """None for a term that does not suit its columns, which is refused when the excerpt is checked."""
    try:
        return rows.unchecked(term)
    except InputError:
        return None


def _first(is_meant: np.ndarray) -> list[int]:
    return [index] if is_meant[index := int(is_meant.argmax())] else []


def _of_term(rows: Rows, term: Expression, column: Column) -> np.ndarray:
    found = _of_levels(column) if column.is_factor else _of_numbers(column)
    if column.has_gaps and (gaps := rows.gaps(term)) is not None:
        return np.r_[found, _first(column.gaps() & ~gaps)]
    return found


def _of_levels(factor: Column) -> np.ndarray:
    """Two rows of each level and of the gaps, if they have two. That shows that a level is no row's name."""
    codes, levels = factor.values, len(factor.levels)
    if levels > catalogue.MOST_VALUES:
        return _of_values(codes, catalogue.MOST_VALUES)

    def outermost(among: np.ndarray) -> np.ndarray:
        found = np.full((2, levels + 1), -1)
        found[0][codes[among[::-1]]], found[1][codes[among]] = among[::-1], among
        return found

    # A spread of some thousand rows has two of most levels, and only the others are searched for.
    found = outermost(np.arange(0, len(codes), len(codes) // 8192 + 1))
    is_rare = found[0] == found[1]
    if is_rare[:-1].any() or (is_rare[-1] and factor.has_gaps):
        found[:, is_rare] = outermost(np.flatnonzero(looked_up(codes, is_rare[:-1], is_rare[-1])))[:, is_rare]
    return found[found >= 0]


def _of_numbers(column: Column) -> np.ndarray:
    """A gap, the least number, the greatest, and a fraction."""
    values, found = column.values, _first(column.gaps()) if column.has_gaps else []
    low, high = (np.fmin.reduce(values), np.fmax.reduce(values)) if found else column.bounds
    found += _first(values == low) + _first(values == high)
    if not is_whole(values):
        found += _first(np.floor(head := values[:1000]) < head) or _first(np.floor(values) < values)
    return np.array(found, np.intp)


def _of_amounts(column: Column) -> np.ndarray:
    """Three zeros, three positive numbers, and the number that is the furthest from being whole."""
    values = column.values
    found = [np.flatnonzero(is_meant)[:3].copy() for is_meant in (values == 0, values > 0)]
    if not is_whole(values):
        with np.errstate(invalid="ignore"):
            distances = np.nan_to_num(np.abs(values - np.rint(values)) / (1 + np.abs(values)))
        found.append(distances.argmax(keepdims=True))
    return np.concatenate(found)


def _of_values(values: np.ndarray, most: int) -> np.ndarray:
    """The first row of each value. Of more than ``most`` values, only enough to show that."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    # The codes are given out in rising order.
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))[: most + 2]


def _twins(column: Column) -> list[int]:
    """Two rows with the same whole number, which show that the column is no identifier."""
    if is_whole(column.values):
        keys = np.where(column.gaps(), -1 - np.arange(len(column.values)), number_keys(column))
        for some in (keys[:1000], keys):
            if found := _first(pd.Index(some).duplicated()):
                return found + _first(some == some[found[0]])
    return []
