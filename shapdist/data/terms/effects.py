"""Main effects: what one expression learns from the data, and how it encodes a batch of rows.

A header is a `Term` without rows: it has the name, the players, and the names of the columns or levels.
"""

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapdist.config.wording import quoted
from shapdist.data.column import Column, code_type, looked_up, number_label
from shapdist.data.sample import Term
from shapdist.data.terms.bases import Basis
from shapdist.data.terms.credibility import variance_of
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.limits import check_levels
from shapdist.data.terms.rows import ModelFrame, Rows, factor_call
from shapdist.data.terms.tensors import margins_of
from shapdist.errors import InputError

MISSING_LEVEL = "(missing)"
OTHER_LEVEL = "(other)"


@dataclass(frozen=True)
class FactorEffect:
    """A factor, encoded as positions in the levels that were learned.

    Attributes
    ----------
    numbers : the number that each learned level stands for, where it has one.
    gap_code : the level that a missing value gets, or -1 if none was missing.
    other_code : the level that any other value gets, or -1 if such a value is refused.
    """

    expression: Expression
    header: Term
    numbers: np.ndarray | None
    gap_code: int
    other_code: int = -1

    @property
    def headers(self) -> tuple[Term, ...]:
        return (self.header,)

    def encode(self, frame: ModelFrame) -> list[Term]:
        return [replace(self.header, codes=self.codes(frame))]

    def codes(self, frame: ModelFrame) -> np.ndarray:
        """Each row's position in the learned levels, in the smallest integer type."""
        factor, levels = frame.variable(self.expression), self.header.levels
        if not factor.is_factor:
            factor = factor.as_factor()
        if not factor.has_gaps and tuple(factor.levels) == levels:
            return factor.values.astype(code_type(len(levels)), copy=False)
        if factor.has_gaps and self.gap_code < 0:
            raise _unseen_gaps(self.expression, factor, frame.rows)
        by_level = self._positions(factor)
        if -1 in by_level:
            code = by_level.index(-1)
            raise self.expression.refusal(
                f"is {quoted(factor.levels[code])} {frame.rows.where(factor.values == code)}, a level that "
                "the model has not seen. Correct it, or leave those rows out."
            )
        return looked_up(factor.values, np.array(by_level, code_type(len(levels))), self.gap_code)

    def _positions(self, factor: Column) -> list[int]:
        """The position of each of a batch's levels among the learned ones, or -1."""
        by_label = {level: code for code, level in enumerate(self.header.levels)}
        if all(level in by_label for level in factor.levels):
            return [by_label[level] for level in factor.levels]
        by_value = {value: code for code, value in enumerate(level_values(self.header.levels, self.numbers))}
        return [
            by_label.get(level, by_value.get(value, self.other_code))
            for level, value in zip(factor.levels, level_values(factor.levels, factor.numbers), strict=True)
        ]


def level_values(levels: Sequence[str], numbers: np.ndarray | None) -> list[str | float]:
    """What each level is, however it was printed.

    The other levels of a batch decide whether a date shows its time, and how many digits a number shows.
    """
    values: list[str | float] = [level.removesuffix("T00:00:00") for level in levels]
    if numbers is not None:
        for code, number in enumerate(numbers.tolist()):
            with np.errstate(over="ignore"):
                if levels[code] in (number_label(number), number_label(np.float32(number))):
                    values[code] = number
    return values


@dataclass(frozen=True)
class NumberEffect:
    """Numbers as they are, or a basis of them. Where some were missing, an indicator of that follows.

    Attributes
    ----------
    fills : each column's mean, which it takes where the number is missing; None if none was.
    bounds : the least and greatest encoded number; None for a basis.
    """

    expression: Expression
    header: Term
    basis: Basis | None
    fills: tuple[float, ...] | None
    bounds: tuple[float, float] | None

    @property
    def headers(self) -> tuple[Term, ...]:
        if self.fills is None:
            return (self.header,)
        name = f"{self.header.name} {MISSING_LEVEL}"
        return self.header, replace(self.header, name=name, columns=(name,))

    def encode(self, frame: ModelFrame) -> list[Term]:
        variable = frame.rows.numbers(self.expression, frame.variable(self.expression))
        x = variable.values
        if variable.has_gaps and self.fills is None:
            raise _unseen_gaps(self.expression, variable, frame.rows)
        columns: tuple[np.ndarray, ...] = (x,)
        if self.basis:
            columns = tuple(self.basis.evaluate(x))
        elif variable.has_gaps:
            # The numbers may lie in the user's own frame, so only a copy is filled.
            columns = (x.copy(),)
        term = replace(self.header, values=columns, along=x if len(columns) > 1 else None)
        if self.fills is None:
            return [term]
        gaps = variable.gaps()
        if variable.has_gaps:
            for column, fill in zip(columns, self.fills, strict=True):
                np.putmask(column, gaps, fill)
        return [term, replace(self.headers[1], values=(gaps.astype(np.float64),))]


@dataclass(frozen=True)
class TensorEffect:
    """The ``margins``' splines and all their products. Any indicators of missing numbers follow."""

    expression: Expression
    header: Term
    margins: tuple[NumberEffect, ...]

    @property
    def headers(self) -> tuple[Term, ...]:
        return (self.header,)

    def encode(self, frame: ModelFrame) -> list[Term]:
        columns: list[np.ndarray] = []
        gaps = []
        for margin in self.margins:
            spline, *indicator = margin.encode(frame)
            columns += [*spline.values, *(earlier * own for earlier in columns for own in spline.values)]
            gaps += [term.values[0] for term in indicator]
        return [replace(self.header, values=(*columns, *gaps))]


MainEffect = FactorEffect | NumberEffect | TensorEffect


def learn_main_effect(
    expression: Expression, header: Term, frame: ModelFrame, sizes: Sequence[Expression] = ()
) -> MainEffect:
    """Learn a term from the frame's rows. ``header`` gives its name, its players and its part.

    A row's weight is the product of the ``sizes``.
    """
    if margins := margins_of(expression):
        return _learn_tensor(expression, header, [_learn_numbers(each, header, frame) for each in margins])
    variable = frame.variable(expression)
    effect: MainEffect
    if variable.is_factor:
        effect = _learn_factor(expression, replace(header, variance=variance_of(expression)), variable)
        if call := factor_call(expression, "lump"):
            least = _least(expression, call)
            weights = frame.level_weights(expression, partial(_level_weights, effect, sizes))
            effect = _lumped(effect, weights >= least * (1 - 1e-12))
        check_levels(expression.key, header.name, len(effect.header.levels))
        is_constant = len(effect.header.levels) == 1
    else:
        effect = _learn_numbers(expression, header, frame)
        is_constant = variable.bounds[0] == variable.bounds[1]
    if is_constant:
        frame.rows.warnings.append(f"{quoted(header.name)} is constant, so it explains nothing.")
    return effect


def _learn_factor(expression: Expression, header: Term, factor: Column) -> FactorEffect:
    levels, gap_code = tuple(factor.levels), -1
    if factor.has_gaps:
        if MISSING_LEVEL not in levels:
            levels += (MISSING_LEVEL,)
        gap_code = levels.index(MISSING_LEVEL)
    return FactorEffect(expression, replace(header, levels=levels), factor.numbers, gap_code)


def _least(expression: Expression, call: ast.Call) -> float:
    match [*call.args[1:], *(each.value if each.arg == "least" else None for each in call.keywords)]:
        case [ast.Constant(value=float(least))] if least > 0:
            return least
    raise expression.refusal("needs the least weight of a level, as in lump(x, least=50).")


def _level_weights(factor: FactorEffect, sizes: Sequence[Expression], rows: Rows) -> np.ndarray:
    weights = np.ones(rows.count)
    for size in sizes:
        weights *= rows.value(size).as_numbers().values
    return np.bincount(factor.codes(ModelFrame(rows)), weights, len(factor.header.levels))


def _lumped(factor: FactorEffect, is_kept: np.ndarray) -> FactorEffect:
    """The factor with one last level for all that are not kept."""
    if is_kept.all():
        return factor
    pairs = zip(factor.header.levels, is_kept.tolist(), strict=True)
    is_kept = np.array([kept and level != OTHER_LEVEL for level, kept in pairs])
    levels = (*(factor.header.levels[code] for code in np.flatnonzero(is_kept)), OTHER_LEVEL)
    other, numbers = len(levels) - 1, factor.numbers
    gap_code = levels.index(MISSING_LEVEL) if MISSING_LEVEL in levels else other
    return FactorEffect(
        factor.expression,
        replace(factor.header, levels=levels),
        None if numbers is None else numbers[is_kept[: len(numbers)]],
        gap_code if factor.gap_code >= 0 else -1,
        other,
    )


def _learn_tensor(expression: Expression, header: Term, margins: Sequence[NumberEffect]) -> TensorEffect:
    width = math.prod(1 + len(margin.header.columns) for margin in margins) - 1
    width += sum(margin.fills is not None for margin in margins)
    names = tuple(f"{header.name}[{index + 1}]" for index in range(width))
    return TensorEffect(expression, replace(header, columns=names), tuple(margins))


def _learn_numbers(expression: Expression, header: Term, frame: ModelFrame) -> NumberEffect:
    variable, basis, names = frame.variable(expression), frame.basis(expression), [header.name]
    if basis and basis.width > 1:
        names = [f"{header.name}[{index + 1}]" for index in range(basis.width)]
    fills = frame.means(expression, basis) if variable.has_gaps else None
    bounds = None if basis else variable.known().bounds
    return NumberEffect(expression, replace(header, columns=tuple(names)), basis, fills, bounds)


def _unseen_gaps(expression: Expression, variable: Column, rows: Rows) -> InputError:
    return expression.refusal(
        f"is missing {rows.where(variable.gaps())}, and the model has not seen it missing. Fill it, or leave "
        "those rows out."
    )
